// Zoom and pan: where a plane's pixels lie on the stage.

/** @import {Grid} from "./raster.js" */
/** @import {Point} from "./types.js" */

const MARGIN = 24;
const MOST_SCALE = 64;

export class Viewport {
  /** Screen pixels across a column. */
  scale = 1;
  aspect = 1;
  left = 0;
  top = 0;
  /** Until the user zooms or pans, the plane follows the stage's size. */
  fitted = true;
  #leastScale = 0;

  /**
   * @param {Grid} grid
   * @param {HTMLElement} stage
   */
  fit({ width, height, aspect }, { clientWidth, clientHeight }) {
    const room = Math.min((clientWidth - 2 * MARGIN) / width, (clientHeight - 2 * MARGIN) / (height * aspect));
    this.scale = Math.min(MOST_SCALE, Math.max(room, Number.EPSILON));
    this.aspect = aspect;
    this.left = (clientWidth - width * this.scale) / 2;
    this.top = (clientHeight - height * aspect * this.scale) / 2;
    this.fitted = true;
    this.#leastScale = this.scale / 2;
  }

  /**
   * @param {number} factor
   * @param {Point} about The point on the stage that stays put.
   */
  zoom(factor, about) {
    const scale = Math.min(MOST_SCALE, Math.max(this.#leastScale, this.scale * factor));
    const growth = scale / this.scale - 1;
    this.pan((this.left - about.x) * growth, (this.top - about.y) * growth);
    this.scale = scale;
  }

  /**
   * @param {number} right
   * @param {number} down
   */
  pan(right, down) {
    this.left += right;
    this.top += down;
    this.fitted = false;
  }

  /** @param {Point} point */
  toPlane({ x, y }) {
    return { x: (x - this.left) / this.scale, y: (y - this.top) / (this.scale * this.aspect) };
  }

  /** @param {Point} point */
  toStage({ x, y }) {
    return { x: this.left + x * this.scale, y: this.top + y * this.scale * this.aspect };
  }
}
