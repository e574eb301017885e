// The export dialog.

import { reason, send } from "./api.js";
import { button, counted, create, dialog, element, input, setText } from "./dom.js";
import { allSaved } from "./saving.js";
import { onChange, state, sync } from "./state.js";

/** @type {Record<string, string[]>} */
const FORMATS = {
  coco: ["COCO", "images"],
  yolo: ["YOLO", "photos"],
  labelme: ["LabelMe", "photos"],
  "seg-nrrd": ["3D Slicer", "scans"],
  "dicom-seg": ["DICOM SEG", "DICOM"],
  confidence: ["Confidence maps", ""],
};

/** Why the last request was refused, if it was. */
let refusal = "";
let busy = false;

export function setUpExport() {
  element("show-export").onclick = () => {
    refusal = "";
    draw();
    dialog("export").showModal();
    button("start-export").focus();
  };
  element("close-export").onclick = () => dialog("export").close();
  element("stop-export").onclick = () => attempt(() => send("DELETE", "export"));
  element("save-task").onclick = () => attempt(saveTask);
  element("start-export").onclick = () => {
    const formats = [...element("formats").querySelectorAll("input")]
      .filter((box) => box.checked)
      .map((box) => box.value);
    attempt(() => send("POST", "export", { formats, overwrite: input("overwrite").checked }));
  };
  onChange(draw);
}

/** @param {() => Promise<unknown>} request */
async function attempt(request) {
  [refusal, busy] = ["", true];
  draw();
  try {
    if (await allSaved()) await request();
    else refusal = "Your last edit has to be saved first.";
  } catch (error) {
    refusal = reason(error);
  }
  await sync();
  busy = false;
  draw();
}

async function saveTask() {
  const href = URL.createObjectURL(await (await send("GET", "task")).blob());
  create("a", { href, download: `${state.status.folder}.fewseg` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

function draw() {
  const {
    formats,
    out,
    export: { phase, done, total, problems, outdated },
  } = state.status;
  if (!element("formats").querySelector("input")) element("formats").append(...formats.map(choice));
  setText(element("export-out"), out);
  const cards = [...state.cards.values()];
  const [ready, running] = [cards.some((card) => card.accepted), phase === "running"];
  const drafts = cards.filter((card) => card.drafted).length;
  /** @type {Record<string, string>} */
  const texts = {
    none: drafts
      ? `${counted(drafts, "draft")} will be exported as the model completes ${drafts === 1 ? "it" : "them"}.`
      : "",
    running: done
      ? `Exporting ${done.toLocaleString("en")} of ${total.toLocaleString("en")}…`
      : "Learning from the examples…",
    done: outdated
      ? "Your labels have changed since the last export. Export again to include them."
      : done === total
        ? `Exported ${counted(done, "mask")}.`
        : `Exported ${done.toLocaleString("en")} of ${counted(total, "mask")} in full.`,
    stopped: "Stopped. The next export goes on from here.",
    failed: "The export failed.",
  };
  const text =
    refusal ||
    (!ready
      ? "There is nothing to export yet. Label an image and accept it first."
      : busy && !running
        ? "Working…"
        : texts[phase]);
  const isResult = text === texts[phase];
  setText(element("export-text"), text);
  element("export-state").hidden = !text;
  element("export-links").hidden = !isResult || phase !== "done" || outdated;
  Object.assign(element("export-bar"), { hidden: !running && !busy, max: total || 1, value: done });
  if (!running || !done) element("export-bar").removeAttribute("value");
  const list = element("export-problems");
  list.hidden = !isResult || !problems.length;
  if (list.textContent !== problems.join(""))
    list.replaceChildren(...problems.map((problem) => create("li", {}, problem)));
  button("start-export").disabled = button("save-task").disabled = !ready || running || busy;
  [element("start-export").hidden, element("stop-export").hidden] = [running, !running];
}

/** @param {string} format */
function choice(format) {
  const [name, scope] = FORMATS[format] ?? [format, ""];
  const box = create("input", { type: "checkbox", value: format });
  return create("label", { className: "check" }, box, name, create("small", {}, scope && `for ${scope}`));
}
