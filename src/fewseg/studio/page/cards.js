// A picture's card, in the gallery or the queue.

/** @import {Card} from "./types.js" */
import { create, percent, setText } from "./dom.js";
import { state } from "./state.js";

const [DOUBTFUL, FAIR] = [0.5, 0.75];

/**
 * @param {HTMLElement} node
 * @param {string[]} badge Its text and its tone.
 */
export function setBadge(node, [text, tone]) {
  setText(node, text);
  node.className = `badge ${tone}`;
}

/** @param {number} confidence */
export const toneOf = (confidence) => (confidence < DOUBTFUL ? "bad" : confidence < FAIR ? "warn" : "plain");

/** @param {Card} card */
function badgeOf({ id, error, drafted, accepted, confidence }) {
  if (error) return ["", "bad"];
  if (drafted) return ["Draft", "accent"];
  if (accepted) return ["Example", "good"];
  if (confidence !== null) return [percent(confidence), toneOf(confidence)];
  return [state.status.suggestions.includes(id) && !state.status.generation ? "Suggested" : "", "accent"];
}

/** @param {Card} card */
function build({ id, name }) {
  const image = create("img", { alt: "", draggable: false });
  const broken = create("div", { className: "broken" }, "Cannot be read");
  const badge = create("span");
  const footer = create(
    "footer",
    {},
    create("span", { className: "cut name" }, create("bdi", { dir: "ltr" }, name)),
    badge,
  );
  return { node: create("a", { className: "card", href: `#${id}` }, image, broken, footer), image, broken, badge };
}

/** The cards in a container. Those that stay keep their elements, so that their pictures do not flicker. */
export class Cards {
  /** @type {Map<string, ReturnType<typeof build>>} */
  #built = new Map();
  #container;

  /** @param {HTMLElement} container */
  constructor(container) {
    this.#container = container;
  }

  /**
   * @param {Card[]} cards
   * @returns {HTMLElement[]}
   */
  show(cards) {
    const before = this.#built;
    this.#built = new Map(cards.map((card) => [card.id, before.get(card.id) ?? build(card)]));
    for (const [id, { node, image }] of before) {
      if (this.#built.has(id)) continue;
      image.removeAttribute("src"); // Gives up a download that has not begun.
      node.remove();
    }
    return [...this.#built.values()].map(({ node, image, broken, badge }, at) => {
      const card = cards[at];
      const address = `api/items/${card.id}/thumbnail?v=${state.status.session}-${card.revision}`;
      if (!card.error && !state.offline && image.getAttribute("src") !== address) image.src = address;
      [image.hidden, broken.hidden] = [!!card.error, !card.error];
      const predicted = card.confidence !== null && !card.accepted && !card.drafted;
      node.title = card.error || card.name + (predicted ? `\nConfidence: ${percent(card.confidence ?? 0)}` : "");
      node.classList.toggle("stale", predicted && card.generation < state.status.generation);
      setBadge(badge, badgeOf(card));
      if (this.#container.children[at] !== node)
        this.#container.insertBefore(node, this.#container.children[at] ?? null);
      return node;
    });
  }
}
