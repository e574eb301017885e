// The keyboard, and the help that lists it.

import { chooseClass } from "./classes.js";
import { chooseTool } from "./controls.js";
import { create, dialog, element, input } from "./dom.js";
import { editor, stage, stepSlices, travel } from "./editor.js";
import { accept, clear, fill, goBack, markEmpty, moveOn, passOver } from "./review.js";

/**
 * @typedef {object} Shortcut
 * @property {string} text
 * @property {string} shown Its keys, as the help gives them.
 * @property {string[]} [keys] In lower case. Without any, it is the pointer's, and only listed.
 * @property {(place: number) => void} [run] Given the place of the pressed one among `keys`.
 * @property {boolean} [anywhere] Whether it works in the gallery too.
 * @property {boolean} [repeats] Whether holding it down repeats it.
 */

/** @type {Record<string, "pan" | "peek">} */
const HELD = { " ": "pan", v: "peek" };

/** @type {Record<string, Shortcut[]>} */
const SHORTCUTS = {
  Review: [
    {
      text: "Accept, or close the polygon",
      shown: "Enter",
      keys: ["enter"],
      run: () => (stage.hasCorners ? stage.closePolygon() : accept()),
    },
    { text: "Fix it with the brush", shown: "F, B", keys: ["f", "b"], run: () => chooseTool("brush") },
    { text: "Mark empty", shown: "X", keys: ["x"], run: markEmpty },
    {
      text: "Back; skip",
      shown: "←, →",
      keys: ["arrowleft", "arrowright"],
      run: (place) => (place ? passOver() : goBack()),
    },
    { text: "Open the queue", shown: "R", keys: ["r"], run: () => editor.id || moveOn(), anywhere: true },
    {
      text: "Gallery",
      shown: "G, Esc",
      keys: ["g", "escape"],
      run: (place) => (place && stage.hasCorners ? stage.dropCorners(Infinity) : (location.hash = "")),
    },
    { text: "These keys", shown: "?", keys: ["?"], run: () => dialog("help").showModal(), anywhere: true },
  ],
  View: [
    {
      text: "Zoom",
      shown: "Wheel, −, +",
      keys: ["-", "+", "="],
      run: (place) => stage.zoom(place ? 1.25 : 0.8),
      repeats: true,
    },
    { text: "Fit to the window", shown: "Z", keys: ["z"], run: () => stage.fit() },
    { text: "Pan", shown: "H, Space + drag", keys: ["h"], run: () => chooseTool("pan") },
    { text: "See the bare image", shown: "Hold V" },
  ],
  Draw: [
    { text: "Background; a class", shown: "0, 1 to 9", keys: [..."0123456789"], run: chooseClass },
    { text: "Paint background", shown: "Right button" },
    {
      text: "Eraser; polygon",
      shown: "E, P",
      keys: ["e", "p"],
      run: (place) => chooseTool(place ? "polygon" : "eraser"),
    },
    {
      text: "Smaller, larger brush",
      shown: "[, ]",
      keys: ["[", "]"],
      run: (place) => resizeBrush(place ? 1 : -1),
      repeats: true,
    },
    { text: "Model's completion on or off", shown: "C", keys: ["c"], run: () => element("complete").click() },
    {
      text: "Undo",
      shown: "Ctrl+Z",
      keys: ["ctrl+z"],
      run: () => (stage.hasCorners ? stage.dropCorners(1) : travel("undo")),
      anywhere: true,
    },
    { text: "Redo", shown: "Ctrl+Y", keys: ["ctrl+y", "ctrl+shift+z"], run: () => travel("redo"), anywhere: true },
    {
      text: "Fill the rest: mask; background",
      shown: "M, N",
      keys: ["m", "n"],
      run: (place) => fill(place ? "background" : "mask"),
    },
    { text: "Clear your labels here", shown: "Delete", keys: ["delete"], run: clear },
  ],
  Scans: [
    {
      text: "Slice",
      shown: "Wheel, ↓, ↑",
      keys: ["arrowdown", "arrowup"],
      run: (place) => stepSlices(place ? 1 : -1),
      repeats: true,
    },
    { text: "Zoom", shown: "Ctrl + wheel" },
    { text: "Window and level", shown: "W", keys: ["w"], run: () => chooseTool("window") },
  ],
};

/** @param {number} direction */
function resizeBrush(direction) {
  const size = input("size");
  size.valueAsNumber += direction * Math.max(1, Math.round(size.valueAsNumber / 5));
  stage.redraw();
}

/** @param {KeyboardEvent} event */
function nameOf(event) {
  const key = event.key.toLowerCase();
  const isCommand = (event.ctrlKey || event.metaKey) && !event.altKey; // AltGr, which some brackets need, is both.
  if (isCommand) return `ctrl+${event.shiftKey ? "shift+" : ""}${key}`;
  return event.altKey && key.length > 1 ? `alt+${key}` : key;
}

/** Whether the key belongs to what has the focus. @param {KeyboardEvent} event */
function isTaken({ target, key }) {
  if (document.querySelector("dialog[open]")) return true;
  if (!(target instanceof Element)) return false;
  if (target.matches("select, input:not([type=range], [type=checkbox])")) return true;
  return key.startsWith("Arrow")
    ? target.matches("[type=range]")
    : ["Enter", " "].includes(key) && target.matches("a, button, [type=checkbox]");
}

/** @param {KeyboardEvent} event */
function press(event) {
  if (isTaken(event)) return;
  const name = nameOf(event);
  if (editor.id && name in HELD) return hold(event, true);
  const shortcut = Object.values(SHORTCUTS)
    .flat()
    .find(({ keys }) => keys?.includes(name));
  if (!shortcut?.keys || !(editor.id || shortcut.anywhere)) return;
  event.preventDefault();
  if (shortcut.repeats || !event.repeat) shortcut.run?.(shortcut.keys.indexOf(name));
}

/**
 * @param {KeyboardEvent} event
 * @param {boolean} down
 */
function hold(event, down) {
  const purpose = HELD[event.key.toLowerCase()];
  if (!purpose) return;
  if (down) event.preventDefault();
  stage.held[purpose] = down;
  stage.redraw();
}

export function setUpKeys() {
  addEventListener("keydown", press);
  addEventListener("keyup", (event) => hold(event, false));
  addEventListener("blur", () => Object.assign(stage.held, { pan: false, peek: false }) && stage.redraw());
  // A control that was clicked gives the keys back. One that was reached by Tab keeps them.
  addEventListener("click", ({ detail }) => {
    const focused = document.activeElement;
    if (
      detail &&
      focused instanceof HTMLElement &&
      focused.matches("a, button, [type=range], [type=checkbox]") &&
      !focused.closest("dialog[open]")
    )
      focused.blur();
  });
  element("show-help").onclick = () => dialog("help").showModal();
  for (const [title, shortcuts] of Object.entries(SHORTCUTS)) {
    const rows = shortcuts.map(({ text, shown }) => create("p", {}, text, create("kbd", {}, shown)));
    element("keys").append(create("section", {}, create("h2", {}, title), ...rows));
  }
}
