// Undo and redo, across images: an accept moves on to the next one, and can still be taken back.

/** @import {Layers} from "./types.js" */
/** @typedef {{id: string, index: number, from: Layers, to: Layers}} Step */

const MOST_STEPS = 200;

export const steps = { undo: /** @type {Step[]} */ ([]), redo: /** @type {Step[]} */ ([]) };

/** @param {Step} edit */
export function record(edit) {
  steps.undo = [...steps.undo.slice(1 - MOST_STEPS), reversed(edit)];
  steps.redo = [];
}

/**
 * The step to take now, which can then be taken back in the other direction.
 * @param {"undo" | "redo"} direction
 */
export function take(direction) {
  const step = steps[direction].pop();
  if (step) steps[direction === "undo" ? "redo" : "undo"].push(reversed(step));
  return step;
}

export function forget() {
  Object.assign(steps, { undo: [], redo: [] });
}

/** @param {Step} step */
const reversed = (step) => ({ ...step, from: step.to, to: step.from });
