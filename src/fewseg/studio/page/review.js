// The decisions on the open image, and moving through the queue.

import { input } from "./dom.js";
import { current, edit, editor, stage } from "./editor.js";
import { toast } from "./notices.js";
import { BACKGROUND, UNTOUCHED, isUntouched } from "./runs.js";
import { queue, skip, state } from "./state.js";

/** @type {string[]} The images that the queue has moved on from. */
export const trail = [];

/** The queue without the open image. */
export const upNext = () => queue().filter(({ id }) => id !== editor.id);

/** Whether there is something to accept. A prediction that has not been seen yet is not. */
export function canAccept() {
  const sheet = current();
  return !!sheet && (!isUntouched(sheet.layers.labels) || (input("complete").checked && !!sheet.proposal));
}

/** The mask on the stage, once the model has answered the last stroke. Null if the user has gone on meanwhile. */
async function shownMask() {
  stage.release();
  const sheet = current();
  if (!sheet || !canAccept()) return null;
  if (!input("complete").checked) return sheet.layers.labels;
  if (sheet.waiting && sheet.isDraft) await sheet.propose();
  return sheet === current() ? sheet.completed() : null;
}

export async function accept() {
  const labels = await shownMask();
  if (labels) settle(labels);
}

/** @param {"mask" | "background"} filling What the user's labels are to hold where they have gaps. */
export async function fill(filling) {
  const labels = filling === "mask" ? await shownMask() : current()?.closed();
  const sheet = current();
  if (sheet && labels) edit({ ...sheet.layers, labels });
}

export function markEmpty() {
  stage.release();
  const sheet = current();
  if (sheet) settle(sheet.everywhere(BACKGROUND));
}

export function clear() {
  const labels = current()?.everywhere(UNTOUCHED);
  if (labels) edit({ labels, accepted: labels });
}

/**
 * A scan stays open, for more of its slices to be labelled.
 * @param {import("./types.js").Runs} labels
 */
function settle(labels) {
  edit({ labels, accepted: labels });
  const card = state.cards.get(editor.id ?? "");
  if (!card || editor.item?.count !== 1) return;
  Object.assign(card, { accepted: true, drafted: false }); // The queue cannot wait for the server to say so.
  moveOn();
}

export function moveOn() {
  const next = upNext()[0];
  if (editor.id && editor.id !== trail.at(-1)) trail.push(editor.id);
  if (!next && !queue().length) toast("Every image is reviewed. Export when you are ready.");
  location.hash = next?.id ?? "";
}

export function passOver() {
  if (editor.id) skip(editor.id);
  moveOn();
}

export function goBack() {
  if (trail.length) location.hash = trail.pop() ?? "";
}
