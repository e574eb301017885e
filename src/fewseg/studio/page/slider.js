// A scan's slice slider, under a profile of where it is labelled and predicted.

/** @import {Item} from "./types.js" */
import { blank, context, element, input, setText } from "./dom.js";

/** Half the width of the slider's thumb. */
const INSET = 8;

/**
 * @param {Item | null} item
 * @param {number} index
 */
export function drawSlider(item, index) {
  element("slices").hidden = !item || item.count < 2;
  [...element("letters").children].forEach((side, at) => (side.textContent = item?.letters[at] ?? ""));
  if (!item || item.count < 2) return;
  Object.assign(input("slice"), { max: `${item.count - 1}`, value: `${index}` });
  setText(element("slice-text"), `Slice ${index + 1} of ${item.count}`);

  const pen = context("profile");
  const { width, height } = blank(pen);
  const style = getComputedStyle(pen.canvas);
  const pitch = (width - 2 * INSET) / (item.count - 1);
  /** @type {(slice: number, share: number, thickness: number) => void} */
  const bar = (slice, share, thickness) =>
    pen.fillRect(INSET + slice * pitch - thickness / 2, height, thickness, -height * share);
  const largest = Math.max(...item.shares, Number.MIN_VALUE);
  pen.fillStyle = `${style.getPropertyValue("--soft")}55`;
  item.shares.forEach((share, slice) => bar(slice, share / largest, pitch > 4 ? pitch - 1 : pitch));
  for (const [colour, slices] of Object.entries({ "--good": item.accepted, "--accent": item.drafted })) {
    pen.fillStyle = style.getPropertyValue(colour);
    for (const slice of slices) bar(slice, 1, 3);
  }
}

/**
 * Where a scan opens: at unfinished work, else at its labels, else where most is predicted.
 * @param {Item} item
 */
export function firstSlice({ drafted, accepted, shares, count }) {
  const largest = Math.max(...shares, 0);
  return drafted[0] ?? accepted[accepted.length >> 1] ?? (largest ? shares.indexOf(largest) : count >> 1);
}
