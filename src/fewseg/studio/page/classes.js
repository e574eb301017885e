// The list of classes, and which one the tools paint.

/** @import {Class} from "./types.js" */
import { call, reason } from "./api.js";
import { create, element, icon, input } from "./dom.js";
import { ask, toast } from "./notices.js";
import { BACKGROUND_COLOUR } from "./overlay.js";
import { BACKGROUND } from "./runs.js";
import { allSaved } from "./saving.js";
import { onChange, state, sync } from "./state.js";

/** @type {number | null} */
let chosen = null;
let drawn = "";
/** @type {number[]} The ids that the server last told of. */
let known = [];
/** @type {{chosen: () => void, deleted: () => void}} */
let handlers;

/** Background and then the classes, in the order of their number keys. */
const listed = () => [{ id: BACKGROUND, name: "Background", colour: BACKGROUND_COLOUR }, ...state.status.classes];

export const chosenClass = () => listed().find(({ id }) => id === chosen)?.id ?? state.status.classes[0].id;

/** @param {number} place */
export function chooseClass(place) {
  chosen = listed()[place]?.id ?? chosen;
  draw();
  handlers.chosen();
}

/** @param {typeof handlers} given */
export function setUpClasses(given) {
  handlers = given;
  onChange(() => {
    const ids = state.status.classes.map(({ id }) => id);
    if (known.some((id) => !ids.includes(id))) handlers.deleted(); // By this tab or another.
    known = ids;
    draw();
  });
  element("add-class").onsubmit = async (event) => {
    event.preventDefault();
    const added = await change("POST", "classes", { name: input("class-name").value });
    if (!added) return;
    input("class-name").value = "";
    input("class-name").blur();
    chooseClass(listed().findIndex(({ id }) => id === added.id));
  };
}

function draw() {
  const wanted = JSON.stringify([state.status.classes, chosenClass()]);
  if (wanted !== drawn) element("classes").replaceChildren(...listed().map(row));
  drawn = wanted;
}

/**
 * @param {Class} entry
 * @param {number} place
 */
function row(entry, place) {
  const swatch = create("span", { className: "swatch" });
  swatch.style.background = `rgb(${entry.colour})`;
  const pick = create(
    "button",
    {
      className: "pick",
      title: entry.name,
      ariaPressed: `${entry.id === chosenClass()}`,
      onclick: () => chooseClass(place),
    },
    swatch,
    create("span", { className: "cut" }, entry.name),
    place < 10 ? create("kbd", {}, `${place}`) : "",
  );
  const node = create("div", { className: "class" }, pick);
  if (entry.id === BACKGROUND) return node;
  /** @type {(verb: string, symbol: string, onclick: () => void) => HTMLElement} */
  const action = (verb, symbol, onclick) =>
    create("button", { className: "edit", title: verb, ariaLabel: `${verb} ${entry.name}`, onclick }, icon(symbol));
  node.append(
    action("Rename", "pencil", () => rename(entry, node)),
    action("Delete", "trash", () => remove(entry)),
  );
  return node;
}

/**
 * @param {Class} entry
 * @param {HTMLElement} node
 */
function rename({ id, name }, node) {
  const field = create("input", { value: name, maxLength: 80, ariaLabel: "Class name" });
  field.onkeydown = ({ key }) => {
    if (key === "Escape") field.value = name;
    if (key === "Escape" || key === "Enter") field.blur();
  };
  field.onblur = async () => {
    field.onblur = null;
    await (field.value !== name && change("PUT", `classes/${id}`, { name: field.value, was: name }));
    drawn = "";
    draw();
  };
  node.replaceChildren(field);
  field.select();
}

/** @param {Class} entry */
async function remove({ id, name }) {
  const text = "Whatever you labelled with it, in every image, becomes background. This cannot be undone.";
  if (!(await ask({ title: `Delete “${name}”?`, text, no: "Keep it", yes: "Delete the class" }))) return;
  if (!(await allSaved())) return toast("Your last edit has to be saved first.");
  await change("DELETE", `classes/${id}`, { was: name });
}

/**
 * @param {string} method
 * @param {string} path
 * @param {object} content
 * @returns {Promise<any>} The answer, or null if the change was refused.
 */
async function change(method, path, content) {
  try {
    return (await call(method, path, content)) ?? {};
  } catch (error) {
    toast(reason(error));
    return null;
  } finally {
    await sync();
  }
}
