// One plane that is being edited: its picture, the user's labels, and the model's mask beneath them.

/** @import {Item, Layers, Runs} from "./types.js" */
import { call, coalesced, reason, send } from "./api.js";
import { BACKGROUND, UNTOUCHED, fromRuns, holds, isUntouched, sameRuns, toRuns } from "./runs.js";
import { loadLayers, save } from "./saving.js";

export class Sheet {
  /** @type {Uint8Array | null} */
  proposal = null;
  /** Whether the model has yet to answer the latest change. */
  waiting = false;
  /** Why it could not, if so. */
  problem = "";
  onChange = () => {};

  /**
   * @param {string} id
   * @param {number} index
   * @param {Item} item
   * @param {ImageBitmap} picture
   * @param {Layers} layers
   */
  constructor(id, index, item, picture, layers) {
    this.id = id;
    this.index = index;
    this.item = item;
    this.picture = picture;
    this.layers = layers;
    /** What the tools draw on. It is ahead of `layers` during a stroke. */
    this.labels = fromRuns(layers.labels);
    this.accepted = fromRuns(layers.accepted);
  }

  /**
   * @param {string} id
   * @param {number} index
   * @param {Item} item
   * @param {number[] | null} window
   */
  static async load(id, index, item, window) {
    const [picture, layers] = await Promise.all([loadPicture(id, index, window), loadLayers(id, index)]);
    return new Sheet(id, index, item, picture, layers);
  }

  get isDraft() {
    return !sameRuns(this.layers.labels, this.layers.accepted);
  }

  get isAccepted() {
    return !isUntouched(this.layers.accepted);
  }

  /** Whether any pixel is left for the model to label. */
  get hasGaps() {
    return holds(this.layers.labels, (label) => label === UNTOUCHED);
  }

  /** @param {number} label */
  everywhere(label) {
    return [label, this.labels.length];
  }

  /** @returns {Runs} The labels, with the model's mask in their gaps. */
  completed() {
    const { proposal } = this;
    return toRuns(this.labels.map((label, at) => (label === UNTOUCHED && proposal ? proposal[at] : label)));
  }

  /** @returns {Runs} The labels, with background in their gaps. */
  closed() {
    return toRuns(this.labels.map((label) => (label === UNTOUCHED ? BACKGROUND : label)));
  }

  /** @param {Layers} layers */
  replace(layers) {
    this.layers = layers;
    this.labels = fromRuns(layers.labels);
    this.accepted = fromRuns(layers.accepted);
    save(this.id, this.index, layers);
  }

  /** Let the server get ready for a stroke that has just begun. */
  announceStroke() {
    send("POST", `items/${this.id}/${this.index}/drawing`).catch(() => {}); // The stroke's own save reports it.
  }

  /** Ask the model for its mask. */
  async propose() {
    this.waiting = true;
    this.onChange();
    await this.#fetchProposal();
    this.waiting = false;
    this.onChange();
  }

  #fetchProposal = coalesced(async () => {
    const strokes = this.isDraft ? this.layers.labels : null;
    try {
      const path = `items/${this.id}/${this.index}/proposal`;
      const { labels } = this.hasGaps ? await call("POST", path, { strokes }) : { labels: null };
      [this.proposal, this.problem] = [labels && fromRuns(labels), ""];
    } catch (error) {
      [this.proposal, this.problem] = [null, reason(error)];
    }
    this.onChange();
  });
}

/**
 * @param {string} id
 * @param {number} index
 * @param {number[] | null} window
 */
export async function loadPicture(id, index, window) {
  const query = window ? `?${new URLSearchParams({ low: `${window[0]}`, high: `${window[1]}` })}` : "";
  return createImageBitmap(await (await send("GET", `items/${id}/${index}/picture${query}`)).blob());
}
