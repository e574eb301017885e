// The stage: what the pointer does there with each tool, and when it is drawn again.

/** @import {Sheet} from "./sheet.js" */
/** @import {Point} from "./types.js" */
import { chosenClass } from "./classes.js";
import { blank, context, element, input } from "./dom.js";
import { drawSheet } from "./overlay.js";
import { paintLine, paintPolygon } from "./raster.js";
import { BACKGROUND, UNTOUCHED } from "./runs.js";
import { state } from "./state.js";
import { Viewport } from "./viewport.js";

const CLOSES_WITHIN = 9;
const WHEEL_A_SLICE = 40;
const [MIDDLE_BUTTON, RIGHT_BUTTON] = [1, 2];

/**
 * @typedef {object} Handlers
 * @property {() => void} drawn A shape has been drawn on the sheet's labels.
 * @property {(steps: number) => void} scrolled
 * @property {(right: number, down: number) => void} windowed
 */

export class Stage {
  /** @type {Sheet | null} */
  sheet = null;
  view = new Viewport();
  tool = "brush";
  /** Keys that are held down. */
  held = { pan: false, peek: false };
  #node = element("stage");
  /** @type {Point | null} */
  #pointer = null;
  /** @type {Point[]} Of the unfinished polygon, on the plane. */
  #corners = [];
  /** @type {{move: (from: Point, to: Point) => void, end?: () => void} | null} */
  #drag = null;
  #wheel = 0;
  #frame = 0;
  #handlers;

  /** @param {Handlers} handlers */
  constructor(handlers) {
    this.#handlers = handlers;
    const node = this.#node;
    node.onpointerdown = (event) => this.#press(event);
    node.onpointermove = (event) => this.#move(event);
    node.onpointerup = node.onpointercancel = () => this.release();
    node.onpointerleave = () => this.#point(null);
    node.ondblclick = () => this.closePolygon();
    node.oncontextmenu = (event) => event.preventDefault();
    node.addEventListener("wheel", (event) => this.#scroll(event), { passive: false });
    new ResizeObserver(() => {
      this.release(); // The picture has moved under the pointer.
      if (this.view.fitted) this.fit();
      this.redraw();
    }).observe(node);
  }

  /** @param {Sheet | null} sheet */
  show(sheet) {
    this.release();
    const isOther = sheet?.id !== this.sheet?.id;
    this.sheet = sheet;
    this.#corners = [];
    if (isOther) this.fit();
    this.redraw();
  }

  /** @param {string} tool */
  choose(tool) {
    this.tool = this.#node.dataset.tool = tool;
    this.#corners = [];
    this.redraw();
  }

  fit() {
    if (this.sheet) this.view.fit(this.sheet.item, this.#node);
    this.redraw();
  }

  /** @param {number} factor */
  zoom(factor) {
    this.view.zoom(factor, this.#pointer ?? { x: this.#node.clientWidth / 2, y: this.#node.clientHeight / 2 });
    this.redraw();
  }

  get hasCorners() {
    return this.#corners.length > 0;
  }

  /** @param {number} count How many of the polygon's latest corners to take back. */
  dropCorners(count) {
    this.#corners.splice(-count);
    this.#drawPointer();
  }

  closePolygon() {
    if (!this.sheet || this.#corners.length < 3) return;
    paintPolygon(this.sheet.labels, this.sheet.item, this.#corners.splice(0), chosenClass());
    this.#handlers.drawn();
  }

  /** End any drag. A stroke is kept as far as it came. */
  release() {
    const drag = this.#drag;
    this.#drag = null;
    drag?.end?.();
  }

  redraw() {
    this.#frame ||= requestAnimationFrame(() => {
      this.#frame = 0;
      const opacity = this.held.peek ? 0 : input("opacity").valueAsNumber / 100;
      const look = { classes: state.status.classes, opacity, completes: input("complete").checked };
      drawSheet(context("canvas"), this.sheet, this.view, look);
      this.#drawPointer();
    });
  }

  /** @param {PointerEvent} event */
  #press(event) {
    const { sheet, view } = this;
    if (!sheet || this.#drag || event.button > RIGHT_BUTTON) return;
    const at = this.#locate(event);
    this.#point(at);
    this.#node.setPointerCapture(event.pointerId);
    if (this.tool === "pan" || this.held.pan || event.button === MIDDLE_BUTTON) {
      this.#drag = { move: (from, to) => view.pan(to.x - from.x, to.y - from.y) };
    } else if (this.tool === "window") {
      this.#drag = { move: (from, to) => this.#handlers.windowed(to.x - from.x, to.y - from.y) };
    } else if (this.tool === "polygon") {
      if (event.button === RIGHT_BUTTON) this.dropCorners(1);
      else this.#addCorner(at);
    } else {
      const label = event.button === RIGHT_BUTTON ? BACKGROUND : this.tool === "eraser" ? UNTOUCHED : chosenClass();
      const radius = input("size").valueAsNumber / 2 / view.scale;
      this.#drag = {
        move: (from, to) => paintLine(sheet.labels, sheet.item, view.toPlane(from), view.toPlane(to), radius, label),
        end: this.#handlers.drawn,
      };
      this.#drag.move(at, at);
      sheet.announceStroke();
    }
    this.redraw();
  }

  /** @param {Point} at */
  #addCorner(at) {
    /** @param {Point | undefined} corner */
    const distance = (corner) => {
      const { x, y } = corner ? this.view.toStage(corner) : { x: Infinity, y: 0 };
      return Math.hypot(x - at.x, y - at.y);
    };
    if (this.#corners.length > 2 && distance(this.#corners[0]) < CLOSES_WITHIN) this.closePolygon();
    else if (distance(this.#corners.at(-1)) > 1) this.#corners.push(this.view.toPlane(at));
  }

  /** @param {PointerEvent} event */
  #move(event) {
    const moves = event.getCoalescedEvents?.() ?? [];
    for (const at of (moves.length ? moves : [event]).map((move) => this.#locate(move))) {
      this.#drag?.move(this.#pointer ?? at, at);
      this.#pointer = at;
    }
    if (this.#drag) this.redraw();
    else this.#drawPointer();
  }

  /** @param {WheelEvent} event */
  #scroll(event) {
    event.preventDefault();
    if (this.#drag) return;
    const distance = event.deltaY * (event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : WHEEL_A_SLICE);
    this.#pointer = this.#locate(event);
    if (event.ctrlKey || event.metaKey || this.sheet?.item.count === 1) return this.zoom(Math.exp(-distance / 400));
    this.#wheel += distance;
    if (Math.abs(this.#wheel) < WHEEL_A_SLICE) return;
    this.#handlers.scrolled(-Math.sign(this.#wheel));
    this.#wheel = 0;
  }

  /** @param {MouseEvent} event */
  #locate(event) {
    const box = this.#node.getBoundingClientRect();
    return { x: event.clientX - box.left, y: event.clientY - box.top };
  }

  /** @param {Point | null} at */
  #point(at) {
    this.#pointer = at;
    this.#drawPointer();
  }

  /** The brush's outline, or the unfinished polygon. */
  #drawPointer() {
    const pen = context("pointer");
    blank(pen);
    const [path, at] = [new Path2D(), this.#pointer];
    const corners = this.#corners.map((corner) => this.view.toStage(corner));
    for (const { x, y } of at && corners.length ? [...corners, at] : corners) path.lineTo(x, y);
    for (const { x, y } of corners) path.rect(x - 2.5, y - 2.5, 5, 5);
    if (at && this.sheet && (this.tool === "brush" || this.tool === "eraser")) {
      path.arc(at.x, at.y, input("size").valueAsNumber / 2, 0, 2 * Math.PI);
    }
    for (const style of [
      { strokeStyle: "#000a", lineWidth: 3 },
      { strokeStyle: "#fff", lineWidth: 1.25 },
    ]) {
      Object.assign(pen, style).stroke(path);
    }
  }
}
