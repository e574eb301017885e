// The editor's buttons and captions.

/** @import {Sheet} from "./sheet.js" */
import { Cards, setBadge, toneOf } from "./cards.js";
import { setUpClasses } from "./classes.js";
import { button, element, input, percent, setMessage, setText } from "./dom.js";
import { current, editor, open, refresh, reload, stage, travel } from "./editor.js";
import { steps } from "./history.js";
import { accept, canAccept, clear, fill, goBack, markEmpty, passOver, trail, upNext } from "./review.js";
import { BACKGROUND, holds, isUntouched } from "./runs.js";
import { drawSlider } from "./slider.js";
import { state } from "./state.js";

const QUEUE_SHOWN = 8;

/** @type {Record<string, string>} */
const TOOL_HINTS = {
  eraser: "Erased pixels are unlabelled again. To take something out of a mask, paint Background.",
  polygon: "Click the corners. Enter or a double click closes the shape.",
  window: "Drag sideways for the width, and up or down for the level.",
};

const tools = [...element("tools").querySelectorAll("button")].filter((node) => node.dataset.tool);
const queued = new Cards(element("queue"));

/** @param {string} tool */
export function chooseTool(tool) {
  if (tool !== "window" || editor.item?.window) stage.choose(tool);
  draw();
}

export function setUpControls() {
  for (const node of tools) node.onclick = () => chooseTool(node.dataset.tool ?? "");
  const clicks = {
    undo: () => travel("undo"),
    redo: () => travel("redo"),
    fit: () => stage.fit(),
    clear,
    accept,
    "fill-mask": () => fill("mask"),
    "fill-background": () => fill("background"),
    empty: markEmpty,
    skip: passOver,
    back: goBack,
  };
  for (const [id, onclick] of Object.entries(clicks)) element(id).onclick = onclick;
  element("size").oninput = element("opacity").oninput = () => stage.redraw();
  element("complete").onchange = refresh;
  element("slice").oninput = () => open(editor.id, input("slice").valueAsNumber);
  addEventListener("resize", draw);
  setUpClasses({ chosen: () => stage.tool === "polygon" || chooseTool("brush"), deleted: reload });
  editor.onChange = draw;
}

function draw() {
  const { id, item, index, error } = editor;
  if (!id) return;
  const [sheet, card, isScan] = [current(), state.cards.get(id), (item?.count ?? 1) > 1];
  if (item && !item.window && stage.tool === "window") stage.choose("brush");
  for (const node of tools) {
    node.ariaPressed = `${node.dataset.tool === stage.tool}`;
    node.hidden = node.dataset.tool === "window" && !item?.window;
  }
  const enabled = {
    undo: steps.undo.length,
    redo: steps.redo.length,
    clear: sheet && (sheet.isDraft || sheet.isAccepted),
    accept: canAccept(),
    empty: sheet,
    "fill-mask": sheet?.proposal && input("complete").checked,
    "fill-background": sheet?.hasGaps,
    back: trail.length,
  };
  for (const [name, value] of Object.entries(enabled)) button(name).disabled = !value;
  setText(element("name"), card?.name ?? "");
  setText(element("accept-text"), isScan ? "Accept slice" : "Accept");
  setText(element("skip-text"), card?.accepted ? "Next" : "Skip");
  setBadge(element("status"), stage.sheet ? badge(stage.sheet, isScan ? null : card?.confidence) : ["", "plain"]);
  setText(element("hint"), stage.sheet ? hint(stage.sheet, isScan) : "");
  setMessage(element("stage-message"), error || (stage.sheet ? "" : "Loading…"));
  element("stage-message").classList.toggle("error", !!error);
  element("stage").ariaBusy = `${!error && (!sheet || sheet.waiting)}`;
  drawSlider(item, index ?? 0);

  const waiting = upNext();
  const shown = waiting.slice(0, QUEUE_SHOWN);
  queued.show(shown);
  setText(element("queue-count"), waiting.length ? `${waiting.length.toLocaleString("en")} to review` : "");
  element("queue-empty").hidden = waiting.length > 0;
  state.shown = { focus: id, visible: shown.map((each) => each.id) };
}

/**
 * @param {Sheet} sheet
 * @param {number | null | undefined} confidence
 */
function badge(sheet, confidence) {
  if (sheet.isDraft) return ["Draft", "accent"];
  if (sheet.isAccepted) return ["Example", "good"];
  if (!sheet.proposal || !input("complete").checked) return ["Unlabelled", "plain"];
  return typeof confidence === "number"
    ? [`Predicted, ${percent(confidence)} confident`, toneOf(confidence)]
    : ["Predicted", "plain"];
}

/**
 * What to do next.
 * @param {Sheet} sheet
 * @param {boolean} isScan
 */
function hint(sheet, isScan) {
  if (stage.tool in TOOL_HINTS) return TOOL_HINTS[stage.tool];
  if (!sheet.isDraft && sheet.isAccepted && sheet.hasGaps) return "The striped pixels are unlabelled.";
  if (!sheet.isDraft && sheet.isAccepted)
    return isScan ? "Scroll on, and correct another slice." : "Paint over it to change it.";
  if (!sheet.hasGaps) return "Every pixel is labelled, so the brush changes just what it touches.";
  if (!input("complete").checked || sheet.problem)
    return "Only your own strokes are accepted; the rest stays unlabelled.";
  if (sheet.waiting && !sheet.proposal && sheet.isDraft) {
    return state.status.progress.phase === "loading" ? "The model is still loading…" : "Completing the mask…";
  }
  if (isUntouched(sheet.layers.labels)) {
    if (sheet.proposal) return "Accept it, or paint where it is wrong.";
    const expectsMask = state.status.generation || state.status.progress.phase === "learning";
    return expectsMask ? "The prediction is on its way…" : "Draw a stroke on an object.";
  }
  const needsBackground = !state.status.generation && !holds(sheet.layers.labels, (label) => label === BACKGROUND);
  return needsBackground
    ? "Now draw on the background: use the right button, or press 0."
    : "Add strokes until it is right, then accept.";
}
