// Drawing labels. A pixel is inside a shape if its centre is, so no label is ever blended.

/** @import {Item, Point} from "./types.js" */
/** @typedef {Pick<Item, "width" | "height" | "aspect">} Grid */

/**
 * Paint a line with round ends, which is round on the screen too where pixels are not square.
 * @param {Uint8Array} labels
 * @param {Grid} grid
 * @param {Point} from In columns and rows.
 * @param {Point} to
 * @param {number} radius In columns. However small it is, the pixels under the line are painted.
 * @param {number} label
 */
export function paintLine(labels, { width, height, aspect }, from, to, radius, label) {
  const [across, down] = [to.x - from.x, (to.y - from.y) * aspect];
  const length = across ** 2 + down ** 2 || 1;
  const [top, bottom] = span(from.y, to.y, radius / aspect, height);
  const [left, right] = span(from.x, to.x, radius, width);
  for (let row = top; row < bottom; row++) {
    for (let column = left; column < right; column++) {
      const [x, y] = [column + 0.5 - from.x, (row + 0.5 - from.y) * aspect];
      const along = Math.min(1, Math.max(0, (x * across + y * down) / length));
      if ((x - along * across) ** 2 + (y - along * down) ** 2 <= radius ** 2) labels[row * width + column] = label;
    }
  }
  const steps = Math.ceil(Math.max(Math.abs(across), Math.abs(to.y - from.y), 1));
  for (let step = 0; step <= steps; step++) {
    const column = Math.floor(from.x + (across * step) / steps);
    const row = Math.floor(from.y + ((to.y - from.y) * step) / steps);
    if (column >= 0 && column < width && row >= 0 && row < height) labels[row * width + column] = label;
  }
}

/**
 * Fill a polygon by the even-odd rule.
 * @param {Uint8Array} labels
 * @param {Grid} grid
 * @param {Point[]} corners
 * @param {number} label
 */
export function paintPolygon(labels, { width, height }, corners, label) {
  const rows = corners.map((corner) => corner.y);
  const [top, bottom] = span(Math.min(...rows), Math.max(...rows), 0, height);
  for (let row = top; row < bottom; row++) {
    const y = row + 0.5;
    const crossings = corners.flatMap((from, at) => {
      const to = corners[(at + 1) % corners.length];
      return from.y <= y === to.y <= y ? [] : [from.x + ((y - from.y) / (to.y - from.y)) * (to.x - from.x)];
    });
    const edges = crossings
      .sort((a, b) => a - b)
      .map((x) => row * width + Math.min(width, Math.max(0, Math.ceil(x - 0.5))));
    for (let at = 0; at < edges.length; at += 2) labels.fill(label, edges[at], edges[at + 1]);
  }
}

/**
 * The indices, below `size`, that come within `margin` of two positions or lie between them.
 * @param {number} one
 * @param {number} other
 * @param {number} margin
 * @param {number} size
 */
function span(one, other, margin, size) {
  return [
    Math.max(0, Math.floor(Math.min(one, other) - margin)),
    Math.min(size, Math.ceil(Math.max(one, other) + margin)),
  ];
}
