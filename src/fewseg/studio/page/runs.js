// A plane's labels, between the array that is drawn on and the runs that are sent and kept.

/** @import {Runs} from "./types.js" */

export const BACKGROUND = 0;
export const UNTOUCHED = 255;

/** @param {Uint8Array} labels */
export function toRuns(labels) {
  /** @type {Runs} */
  const runs = [];
  let start = 0;
  for (let at = 1; at <= labels.length; at++) {
    if (at === labels.length || labels[at] !== labels[start]) {
      runs.push(labels[start], at - start);
      start = at;
    }
  }
  return runs;
}

/** @param {Runs} runs */
export function fromRuns(runs) {
  const labels = new Uint8Array(runs.reduce((sum, value, at) => sum + (at % 2) * value, 0));
  for (let at = 0, start = 0; at < runs.length; start += runs[at + 1], at += 2) {
    labels.fill(runs[at], start, start + runs[at + 1]);
  }
  return labels;
}

/**
 * @param {Runs} one
 * @param {Runs} other
 */
export const sameRuns = (one, other) => one.length === other.length && one.every((value, at) => value === other[at]);

/** @param {Runs} runs */
export const isUntouched = (runs) => runs.length === 2 && runs[0] === UNTOUCHED;

/**
 * @param {Runs} runs
 * @param {(label: number) => boolean} test
 */
export const holds = (runs, test) => runs.some((label, at) => at % 2 === 0 && test(label));
