// Each edit goes to the server at once and in order, and is kept here until the server has it.

/** @import {Layers} from "./types.js" */
import { ApiError, call, coalesced, reason } from "./api.js";
import { element, setText } from "./dom.js";
import { ask, banner } from "./notices.js";
import { state, sync } from "./state.js";

const RETRY_MS = 1500;

/** @type {{id: string, path: string, layers: Layers}[]} */
let unsaved = [];
/** The version of each plane that this page last saw, which a save must name to replace it. */
const versions = new Map();
let onDiscard = () => {};

/** @param {() => void} listener Called when edits have been given up, so that what is shown is out of date. */
export function whenDiscarded(listener) {
  onDiscard = listener;
}

/**
 * @param {string} id
 * @param {number} index
 * @returns {Promise<Layers>} With any edits that are still on their way.
 */
export async function loadLayers(id, index) {
  const path = `items/${id}/${index}/labels`;
  const waiting = unsaved.findLast((edit) => edit.path === path);
  if (waiting) return waiting.layers;
  const known = versions.get(path);
  const { version, ...layers } = await call("GET", path);
  if (versions.get(path) !== known || unsaved.some((edit) => edit.path === path)) return loadLayers(id, index);
  versions.set(path, version);
  return layers;
}

/**
 * @param {string} id
 * @param {number} index
 * @param {Layers} layers
 */
export function save(id, index, layers) {
  unsaved.push({ id, path: `items/${id}/${index}/labels`, layers });
  if (element("saved").dataset.state !== "failed") show("saving", "Saving…");
  flush();
}

/** Whether every edit is saved, after one more try. */
export async function allSaved() {
  await flush();
  return !unsaved.length;
}

const flush = coalesced(async () => {
  if (!unsaved.length) return;
  while (unsaved.length) {
    const edit = unsaved[0];
    try {
      const { version } = await call("PUT", edit.path, { ...edit.layers, version: versions.get(edit.path) });
      versions.set(edit.path, version);
      unsaved = unsaved.filter((other) => other !== edit);
    } catch (error) {
      show("failed", "Not saved");
      if (error instanceof ApiError && error.status === 409) await settleConflict(edit.id, edit.path);
      else return fail(edit.path, error);
    }
  }
  showSaved();
  sync();
});

/**
 * @param {string} id
 * @param {string} path
 */
async function settleConflict(id, path) {
  const keepsOwn = await ask({
    title: "Changed in another tab",
    text: `The labels of ${state.cards.get(id)?.name} were changed after this tab loaded them, so your last edit is not saved.`,
    no: "Load the other version",
    yes: "Replace it with mine",
  });
  if (!keepsOwn) return discard(path);
  await call("GET", path).then(
    ({ version }) => versions.set(path, version),
    () => {},
  );
}

/**
 * @param {string} path
 * @param {unknown} error
 */
function fail(path, error) {
  const text = `Your last edit is not saved. ${reason(error)} Keep this tab open: it goes on trying.`;
  banner("unsaved", text, "error", { "Discard the edit": () => discard(path) });
  setTimeout(flush, RETRY_MS);
}

/** @param {string} path */
function discard(path) {
  unsaved = unsaved.filter((edit) => edit.path !== path);
  banner("unsaved", "");
  if (!unsaved.length) showSaved();
  state.status.revision = 0; // Asks for every card again: one may have been marked as accepted.
  onDiscard();
}

function showSaved() {
  banner("unsaved", "");
  show("saved", "Saved");
}

/**
 * @param {string} name
 * @param {string} text
 */
function show(name, text) {
  element("saved").dataset.state = name;
  setText(element("saved"), text);
}

addEventListener("beforeunload", (event) => {
  if (unsaved.length) event.preventDefault();
});
