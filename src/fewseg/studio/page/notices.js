// Telling and asking the user.

import { create, dialog, element, setMessage, setText } from "./dom.js";

const TOAST_MS = 4500;

/** @type {Map<string, {text: string, node: HTMLElement}>} */
const banners = new Map();
let toastTimer = 0;

/**
 * Show a lasting message in place of the one with the same key. Empty text takes it away.
 * @param {string} key
 * @param {string} text
 * @param {"note" | "warning" | "error"} kind
 * @param {Record<string, () => void>} actions By their buttons' text.
 */
export function banner(key, text, kind = "error", actions = {}) {
  if (banners.get(key)?.text === text) return;
  banners.get(key)?.node.remove();
  banners.delete(key);
  if (!text) return;
  const buttons = Object.entries(actions).map(([label, onclick]) => create("button", { onclick }, label));
  const node = create("p", { className: `banner ${kind}`, role: "alert" }, create("span", {}, text), ...buttons);
  node.dataset.key = key;
  banners.set(key, { text, node });
  element("banners").append(node);
}

/** @param {string} text */
export function toast(text) {
  setMessage(element("toast"), text);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => setMessage(element("toast"), ""), TOAST_MS);
}

/**
 * Ask before something is lost. Escape, like the button that has the focus, says no.
 * @param {{title: string, text: string, yes: string, no: string}} words
 * @returns {Promise<boolean>}
 */
export function ask(words) {
  for (const [part, text] of Object.entries(words)) setText(element(`question-${part}`), text);
  const question = dialog("question");
  question.returnValue = "no";
  question.showModal();
  return new Promise((answer) => {
    question.addEventListener("close", () => answer(question.returnValue === "yes"), { once: true });
  });
}
