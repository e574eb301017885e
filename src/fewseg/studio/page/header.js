// The header's account of the background work, and the banners about the folder and the server.

import { counted, element, setText } from "./dom.js";
import { banner } from "./notices.js";
import { state } from "./state.js";

let notesSeen = "";

export function drawHeader() {
  const { folder, labels, session, notes, progress } = state.status;
  document.title = `${folder} – fewseg studio`;
  setText(element("folder"), folder);
  element("saved").title = `Labels are kept in ${labels}`;
  const [text, share] = activity();
  setText(element("activity-text"), text);
  Object.assign(element("activity-bar"), { hidden: share === undefined, value: share ?? 0 });
  if (share === null) element("activity-bar").removeAttribute("value");

  banner("offline", state.offline);
  const failed = progress.phase === "failed";
  const problem = failed
    ? `The model could not be loaded. You can still draw and save labels. ${progress.problem}`
    : lesson(progress.problem);
  banner("problem", progress.problem && progress.phase !== "learning" ? problem : "", failed ? "error" : "warning");
  if (notesSeen !== session) banner("notes", notes.join("\n"), "note", { Dismiss: () => banner("notes", "") });
  notesSeen = session;
}

/** @param {string} problem */
const lesson = (problem) => `Nothing can be predicted yet. ${problem}`;

/** @returns {[string, (number | null)?]} What is going on, and how far it has come: null if that is unknown. */
function activity() {
  const {
    progress: { phase, done, total },
    generation,
    export: run,
  } = state.status;
  const count = `${done.toLocaleString("en")} of ${total.toLocaleString("en")}`;
  if (state.offline) return ["Not connected"];
  if (run.phase === "running") return ["Exporting", run.done ? run.done / run.total : null];
  switch (phase) {
    case "loading":
      return ["Loading the model…", null];
    case "encoding":
      return [`Encoding ${count}`, done / total];
    case "learning":
      return ["Learning from your examples…", null];
    case "predicting":
      return [`Predicting ${count}`, done / total];
    case "failed":
      return ["No model"];
    default:
      return [generation ? "Predictions are up to date" : `${counted(total, "image")} ready`];
  }
}
