// Window and level: which values are shown as black and as white.

/** @import {Item} from "./types.js" */
import { create, element, input } from "./dom.js";

/** Width and level, in Hounsfield units. */
const CT_PRESETS = { "Soft tissue": [400, 40], Lung: [1500, -600], Bone: [1800, 400], Brain: [80, 40] };
const DRAG_TO_DOUBLE = 200;

export class Windowing {
  /** @type {number[] | null} Black and white, or null for an ordinary photo. */
  range = null;
  #onChange;

  /** @param {() => void} onChange */
  constructor(onChange) {
    this.#onChange = onChange;
    const [width, level] = [input("window-width"), input("window-level")];
    width.onchange = level.onchange = () => this.#set(width.valueAsNumber, level.valueAsNumber);
  }

  /** @param {Item} item */
  reset({ window, ct }) {
    this.range = window;
    element("windowing").hidden = !window;
    if (!window) return;
    const presets = { Automatic: widthAndLevel(window), ...(ct ? CT_PRESETS : {}) };
    element("presets").replaceChildren(
      ...Object.entries(presets).map(([name, [width, level]]) =>
        create("button", { onclick: () => this.#set(width, level) }, name),
      ),
    );
    this.#fill();
  }

  /**
   * @param {number} right Widens the window.
   * @param {number} down Raises the level, which darkens.
   */
  drag(right, down) {
    if (!this.range) return;
    const [width, level] = widthAndLevel(this.range);
    this.#set(width * 2 ** (right / DRAG_TO_DOUBLE), level + (width * down) / (2 * DRAG_TO_DOUBLE));
  }

  /**
   * @param {number} width
   * @param {number} level
   */
  #set(width, level) {
    if (width > 0 && Number.isFinite(width + level)) this.range = [level - width / 2, level + width / 2];
    this.#fill();
    this.#onChange();
  }

  #fill() {
    const [width, level] = widthAndLevel(this.range ?? [0, 1]);
    const decimals = Math.min(20, Math.max(0, 2 - Math.floor(Math.log10(width))));
    input("window-width").value = `${Number(width.toFixed(decimals))}`;
    input("window-level").value = `${Number(level.toFixed(decimals))}`;
  }
}

/** @param {number[]} range */
const widthAndLevel = ([low, high]) => [high - low, (low + high) / 2];
