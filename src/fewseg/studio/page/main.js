// Starts the page, and shows the view that its address names: the gallery, or an image by its id.

import { setUpControls } from "./controls.js";
import { element } from "./dom.js";
import { editor, open } from "./editor.js";
import { setUpExport } from "./export.js";
import { drawGallery, setUpGallery } from "./gallery.js";
import { drawHeader } from "./header.js";
import { setUpKeys } from "./keys.js";
import { toast } from "./notices.js";
import { moveOn } from "./review.js";
import { keepInSync, onChange, state, sync } from "./state.js";

function route() {
  const id = state.cards.has(location.hash.slice(1)) ? location.hash.slice(1) : null;
  [element("gallery").hidden, element("editor").hidden] = [!!id, !id];
  [element("to-gallery").ariaPressed, element("to-review").ariaPressed] = [`${!id}`, `${!!id}`];
  open(id);
  drawGallery();
  sync();
}

history.replaceState(null, "", location.pathname + location.hash); // The token is a cookie by now.
setUpGallery();
setUpControls();
setUpExport();
onChange(drawHeader);
keepInSync();
await new Promise((heard) => onChange(() => heard(null))); // Goes on before any key or click can come.

setUpKeys();
element("to-gallery").onclick = () => (location.hash = "");
element("to-review").onclick = () => element("editor").hidden && moveOn();
addEventListener("hashchange", route);
onChange(() => {
  if (!editor.id || state.cards.has(editor.id)) return;
  toast("That image has been changed, or is no longer in the folder.");
  location.hash = "";
});
route();
