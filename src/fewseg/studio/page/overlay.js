// Drawing a plane under its labels. They are sampled for the screen, so an outline is as crisp at any zoom.

/** @import {Sheet} from "./sheet.js" */
/** @import {Class} from "./types.js" */
/** @import {Viewport} from "./viewport.js" */
import { blank } from "./dom.js";
import { BACKGROUND, UNTOUCHED } from "./runs.js";

/** Added to a label that is drawn and not yet accepted. */
const STROKE = 256;
/** Added to a label on the stripes that mark what an accepted mask leaves unlabelled. */
const STRIPE = 512;
const SMOOTH_BELOW = 5;
export const BACKGROUND_COLOUR = [16, 20, 28];

const buffer = /** @type {CanvasRenderingContext2D} */ (document.createElement("canvas").getContext("2d"));

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {Sheet | null} sheet
 * @param {Viewport} view
 * @param {{classes: Class[], opacity: number, completes: boolean}} look
 */
export function drawSheet(pen, sheet, view, { classes, opacity, completes }) {
  const stage = blank(pen);
  if (!sheet) return;
  const end = view.toStage({ x: sheet.item.width, y: sheet.item.height });
  pen.imageSmoothingEnabled = view.scale < SMOOTH_BELOW;
  pen.drawImage(sheet.picture, view.left, view.top, end.x - view.left, end.y - view.top);

  const [left, top] = [Math.max(0, Math.round(view.left)), Math.max(0, Math.round(view.top))];
  const width = Math.min(stage.width, Math.round(end.x)) - left;
  const height = Math.min(stage.height, Math.round(end.y)) - top;
  if (!opacity || width < 1 || height < 1) return;
  const codes = sample(sheet, view, { left, top, width, height }, completes);
  const image = new ImageData(width, height);
  colour(new Uint32Array(image.data.buffer), codes, width, palette(classes, opacity));
  Object.assign(buffer.canvas, { width, height });
  buffer.putImageData(image, 0, 0);
  pen.drawImage(buffer.canvas, left, top);
}

/**
 * What to draw at each screen pixel of a box: a label, plus `STROKE` or `STRIPE`.
 * @param {Sheet} sheet
 * @param {Viewport} view
 * @param {{left: number, top: number, width: number, height: number}} box
 * @param {boolean} completes
 */
function sample(sheet, view, { left, top, width, height }, completes) {
  const { labels, accepted, item, isAccepted } = sheet;
  const stroke = sheet.hasGaps ? STROKE : 0; // Labels that cover everything are the mask itself.
  const proposal = completes ? sheet.proposal : null;
  const columns = Int32Array.from({ length: width }, (_, x) =>
    within(view.toPlane({ x: left + x + 0.5, y: 0 }).x, item.width),
  );
  const codes = new Uint16Array(width * height);
  for (let y = 0; y < height; y++) {
    const start = within(view.toPlane({ x: 0, y: top + y + 0.5 }).y, item.height) * item.width;
    for (let x = 0; x < width; x++) {
      const at = start + columns[x];
      const label = labels[at];
      if (label !== UNTOUCHED) codes[y * width + x] = label === accepted[at] ? label : label + stroke;
      else codes[y * width + x] = (proposal ? proposal[at] : BACKGROUND) + (isAccepted && (x + y) % 9 < 2 ? STRIPE : 0);
    }
  }
  return codes;
}

/**
 * @param {number} position
 * @param {number} size
 */
const within = (position, size) => Math.min(size - 1, Math.max(0, Math.floor(position)));

/**
 * @param {Uint32Array} pixels
 * @param {Uint16Array} codes
 * @param {number} width
 * @param {{fills: Uint32Array, edges: Uint32Array}} colours
 */
function colour(pixels, codes, width, { fills, edges }) {
  const plain = STRIPE - 1;
  for (let at = 0; at < codes.length; at++) {
    const code = codes[at];
    if (!code) continue;
    const x = at % width;
    const differences =
      (x > 0 ? code ^ codes[at - 1] : 0) |
      (x < width - 1 ? code ^ codes[at + 1] : 0) |
      (at >= width ? code ^ codes[at - width] : 0) |
      (at < codes.length - width ? code ^ codes[at + width] : 0);
    pixels[at] = differences & plain ? edges[code & plain] : fills[code];
  }
}

/**
 * @param {Class[]} classes
 * @param {number} opacity
 */
function palette(classes, opacity) {
  const [fills, edges] = [new Uint32Array(2 * STRIPE), new Uint32Array(STRIPE)];
  const strong = Math.min(1, 0.35 + opacity);
  for (const { id, colour } of classes) {
    [fills[id], edges[id]] = [rgba(colour, opacity), rgba(colour, 1)];
    [fills[id + STROKE], edges[id + STROKE]] = [rgba(colour, strong), rgba([255, 255, 255], 0.9)];
  }
  [fills[STROKE], edges[STROKE]] = [rgba(BACKGROUND_COLOUR, strong), rgba([255, 255, 255], 0.9)];
  fills.fill(rgba([150, 150, 150], 0.55), STRIPE);
  return { fills, edges };
}

/**
 * @param {number[]} colour
 * @param {number} alpha
 */
const rgba = (colour, alpha) => new Uint32Array(Uint8ClampedArray.of(...colour, 255 * alpha).buffer)[0];
