// Which plane is open in the editor, and each change to its labels.

/** @import {Item, Layers} from "./types.js" */
import { call, coalesced, reason } from "./api.js";
import { input } from "./dom.js";
import { forget, record, take } from "./history.js";
import { toast } from "./notices.js";
import { sameRuns, toRuns } from "./runs.js";
import { whenDiscarded } from "./saving.js";
import { Sheet, loadPicture } from "./sheet.js";
import { firstSlice } from "./slider.js";
import { Stage } from "./stage.js";
import { onChange, state } from "./state.js";
import { Windowing } from "./windowing.js";

export const editor = {
  /** @type {string | null} */
  id: null,
  /** @type {Item | null} */
  item: null,
  /** The slice that is wanted, or null for the item to choose. The stage may still show another. */
  index: /** @type {number | null} */ (null),
  /** Why the item cannot be shown, if it cannot. */
  error: "",
  onChange: () => {},
};

export const stage = new Stage({
  drawn: () => stage.sheet && edit({ ...stage.sheet.layers, labels: toRuns(stage.sheet.labels) }),
  scrolled: stepSlices,
  windowed: (right, down) => windowing.drag(right, down),
});

const windowing = new Windowing(
  coalesced(async () => {
    const { sheet } = stage;
    if (!sheet) return;
    sheet.picture = await loadPicture(sheet.id, sheet.index, windowing.range).catch(() => sheet.picture);
    stage.redraw();
  }),
);

/** The sheet on the stage, unless another is on its way. */
export const current = () => (stage.sheet?.id === editor.id && stage.sheet.index === editor.index ? stage.sheet : null);

/**
 * @param {string | null} id
 * @param {number | null} index
 */
export function open(id, index = null) {
  stage.release();
  if (id !== editor.id) {
    Object.assign(editor, { id, item: null, index: null, error: "" });
    stage.show(null);
  }
  editor.index = index ?? editor.index;
  editor.onChange();
  return load();
}

/** @param {number} steps */
export function stepSlices(steps) {
  const { id, item, index } = editor;
  if (item && index !== null) open(id, Math.min(item.count - 1, Math.max(0, index + steps)));
}

const load = coalesced(async () => {
  const { id } = editor;
  if (!id || current()) return;
  try {
    const item = editor.item ?? (await call("GET", `items/${id}`));
    if (id !== editor.id) return;
    if (!editor.item) windowing.reset(item);
    editor.item = item;
    const sheet = await Sheet.load(id, (editor.index ??= firstSlice(item)), item, windowing.range);
    if (id !== editor.id) return;
    sheet.onChange = () => sheet === stage.sheet && changed();
    stage.show(sheet);
    editor.error = "";
    sheet.waiting = input("complete").checked;
    if (sheet.waiting) proposeInTurn();
  } catch (error) {
    if (id !== editor.id) return;
    editor.error = reason(error);
    stage.show(null);
  }
  changed();
});

/** While the user scrolls through a scan, the model is asked about one slice at a time. */
const proposeInTurn = coalesced(async () => stage.sheet?.propose());

function changed() {
  stage.redraw();
  editor.onChange();
}

/** Ask the model again about what is on the stage. */
export function refresh() {
  if (input("complete").checked) stage.sheet?.propose();
  changed();
}

/** Load the labels again, as they are no longer what the server has. */
export function reload() {
  forget();
  stage.show(null);
  load();
}

/** @param {Layers} layers What the plane on the stage is to hold. */
export function edit(layers) {
  const { sheet } = stage;
  if (!sheet || sameLayers(layers, sheet.layers)) return changed();
  record({ id: sheet.id, index: sheet.index, from: sheet.layers, to: layers });
  sheet.replace(layers);
  refresh();
}

let travelling = Promise.resolve();

/** @param {"undo" | "redo"} direction */
export function travel(direction) {
  travelling = travelling.then(async () => {
    stage.release();
    const step = take(direction);
    if (!step) return;
    const opening = open(step.id, step.index);
    location.hash = step.id;
    await opening;
    const sheet = current();
    if (sheet && sameLayers(sheet.layers, step.from)) {
      sheet.replace(step.to);
    } else {
      forget();
      toast("These labels have changed since, so that step is not taken.");
    }
    refresh();
  });
}

/**
 * @param {Layers} one
 * @param {Layers} other
 */
const sameLayers = (one, other) => sameRuns(one.labels, other.labels) && sameRuns(one.accepted, other.accepted);

/** A scan's profile follows its labels and its prediction. */
const describeAgain = coalesced(async () => {
  const { id, item } = editor;
  if (item && item.count > 1) Object.assign(item, await call("GET", `items/${id}`).catch(() => ({})));
  editor.onChange();
});

let seen = { fit: "", revision: 0 };

onChange(() => {
  const card = state.cards.get(editor.id ?? "");
  const { session, generation } = state.status;
  const isScan = (editor.item?.count ?? 1) > 1;
  const now = {
    fit: `${session} ${generation} ${isScan && card?.generation} ${state.offline}`,
    revision: card?.revision ?? 0,
  };
  if (now.fit !== seen.fit && !state.offline) stage.sheet ? refresh() : load();
  if (now.revision !== seen.revision) describeAgain();
  seen = now;
  changed();
});

whenDiscarded(reload);
