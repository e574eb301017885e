// The gallery. Only the rows in view exist on the page, so its size does not matter.

/** @import {Card} from "./types.js" */
import { Cards } from "./cards.js";
import { create, element, input, percent, setMessage, setText } from "./dom.js";
import { byConfidence, needsReview, onChange, state } from "./state.js";

const NARROWEST = 190;
const GAP = 12;

/** @type {{name: string, test: (card: Card) => boolean, empty: string}[]} */
const FILTERS = [
  { name: "All", test: () => true, empty: "" },
  { name: "To review", test: needsReview, empty: "Every image is reviewed. Export when you are ready." },
  { name: "Examples", test: (card) => card.accepted, empty: "No examples yet. Label an image and accept it." },
  { name: "Unreadable", test: (card) => !!card.error, empty: "No unreadable files." },
];

const [grid, suggested] = [new Cards(element("grid")), new Cards(element("suggestions"))];
let filter = FILTERS[0];
/** @type {Card[]} */
let listed = [];

const tabs = FILTERS.map((each) => {
  const count = create("small");
  const onclick = () => {
    filter = each;
    restart();
  };
  return { count, node: create("button", { onclick }, each.name, count) };
});

export function setUpGallery() {
  element("filters").append(...tabs.map(({ node }) => node));
  element("search").oninput = element("order").onchange = restart;
  element("scroller").onscroll = layOut;
  new ResizeObserver(layOut).observe(element("scroller"));
  onChange(drawGallery);
}

function restart() {
  element("scroller").scrollTop = 0;
  drawGallery();
}

export function drawGallery() {
  if (element("gallery").hidden) return;
  const all = [...state.cards.values()];
  FILTERS.forEach((each, at) => {
    const count = all.filter(each.test).length;
    setText(tabs[at].count, count.toLocaleString("en"));
    Object.assign(tabs[at].node, {
      ariaPressed: `${each === filter}`,
      hidden: each === FILTERS.at(-1) && each !== filter && !count,
    });
  });
  const { expectedIou } = state.status;
  setText(
    element("expected"),
    expectedIou === null ? "" : `Expect an IoU of about ${percent(expectedIou)} on images like the examples.`,
  );

  const words = input("search").value.trim();
  listed = all.filter((card) => filter.test(card) && card.name.toLowerCase().includes(words.toLowerCase()));
  if (input("order").value === "confidence") byConfidence(listed);
  setMessage(element("nothing"), listed.length ? "" : words ? `No name here holds “${words}”.` : filter.empty);
  drawStart(filter === FILTERS[0] && !words && !all.some((card) => card.accepted));
  layOut();
}

/** @param {boolean} shown */
function drawStart(shown) {
  const { suggestions, progress } = state.status;
  const cards = shown ? suggestions.flatMap((id) => state.cards.get(id) ?? []) : [];
  const searching = progress.phase === "ready" || progress.phase === "failed" ? "" : " Suggestions are on their way.";
  const which = cards.length ? "Between them, these cover the folder best." : `Open any image.${searching}`;
  element("start").hidden = !shown;
  setText(element("start-text"), `Draw a few strokes, accept the mask, and fewseg segments all the others. ${which}`);
  suggested.show(cards);
}

function layOut() {
  if (element("gallery").hidden) return;
  const { scrollTop, clientHeight } = element("scroller");
  const room = element("grid").clientWidth + GAP;
  const columns = Math.max(1, Math.floor(room / (NARROWEST + GAP)));
  const across = room / columns;
  const down = Math.round(0.75 * across) + 30 + GAP;
  element("grid").style.height = `${Math.ceil(listed.length / columns) * down}px`;
  const first = Math.floor(scrollTop / down) * columns;
  const cards = listed.slice(first, Math.ceil((scrollTop + clientHeight) / down) * columns);
  grid.show(cards).forEach((node, at) => {
    const [row, column] = [Math.floor((first + at) / columns), at % columns];
    const box = { left: column * across, top: row * down, width: across - GAP, height: down - GAP };
    for (const [name, pixels] of Object.entries(box)) node.style.setProperty(name, `${pixels}px`);
  });
  state.shown = { focus: null, visible: cards.map(({ id }) => id) };
}
