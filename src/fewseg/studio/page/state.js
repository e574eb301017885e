// The page's copy of the folder's state, kept up to date by asking the server.

/** @import {Card, Status} from "./types.js" */
import { call, coalesced, reason } from "./api.js";

const EVERY_MS = 400;

export const state = {
  /** Set by the first answer, before any listener is called. */
  status: /** @type {Status} */ ({ session: "", revision: 0 }),
  /** @type {Map<string, Card>} */
  cards: new Map(),
  /** Why the server cannot be reached, if it cannot. */
  offline: "",
  /** What the page shows, which the server predicts first. */
  shown: { focus: /** @type {string | null} */ (null), visible: /** @type {string[]} */ ([]) },
};

/** @type {(() => void)[]} */
const listeners = [];
/** The ids that the user passed over, earliest first. */
const skipped = new Set();
let heard = "";

/** @param {() => void} listener */
export function onChange(listener) {
  listeners.push(listener);
}

export const sync = coalesced(async () => {
  const { session, revision } = state.status;
  try {
    const { cards, ...status } = await call("POST", "sync", { session, revision, ...state.shown });
    if (status.session !== session) state.cards.clear();
    for (const card of cards) state.cards.set(card.id, card);
    Object.assign(state, { status, offline: "" });
  } catch (error) {
    state.offline = reason(error);
  }
  const news = JSON.stringify([state.status, state.offline]);
  if ((news === heard && revision) || !state.status.session) return;
  heard = news;
  for (const listener of listeners) listener();
});

export async function keepInSync() {
  for (;;) {
    if (!document.hidden || !state.status.session) await sync();
    await new Promise((wake) => setTimeout(wake, EVERY_MS));
  }
}

/** @param {Card} card */
export const needsReview = (card) => !card.error && (card.drafted || !card.accepted);

/**
 * Least confident first; then those without a prediction, of which the suggested ones lead.
 * @param {Card[]} cards
 */
export function byConfidence(cards) {
  const { suggestions } = state.status;
  /** @param {Card} card */
  const rank = (card) => {
    if (!needsReview(card)) return Number.MAX_VALUE;
    return card.confidence ?? 2 + (suggestions.includes(card.id) ? suggestions.indexOf(card.id) : suggestions.length);
  };
  return cards.sort((one, other) => rank(one) - rank(other));
}

/** The review queue. What was skipped comes last. */
export function queue() {
  const waiting = byConfidence([...state.cards.values()].filter((card) => needsReview(card) && !skipped.has(card.id)));
  const later = [...skipped].flatMap((id) => state.cards.get(id) ?? []);
  return [...waiting, ...later.filter(needsReview)];
}

/** @param {string} id */
export function skip(id) {
  skipped.delete(id);
  skipped.add(id);
}
