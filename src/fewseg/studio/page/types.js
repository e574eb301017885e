// What the server sends.

/**
 * A plane's labels as label, length, label, length, ..., in reading order.
 * @typedef {number[]} Runs
 */

/**
 * @typedef {object} Layers
 * @property {Runs} labels The user's labels as they now stand.
 * @property {Runs} accepted The same as they were last accepted.
 */

/**
 * @typedef {object} Card
 * @property {string} id
 * @property {string} name
 * @property {number} revision
 * @property {boolean} accepted
 * @property {boolean} drafted
 * @property {string} error
 * @property {number} generation The number of the fit that last predicted it, or 0.
 * @property {number | null} confidence
 */

/**
 * @typedef {object} Item
 * @property {number} count Its planes; a photo has one.
 * @property {number} width
 * @property {number} height
 * @property {number} aspect A pixel's height over its width.
 * @property {[number, number] | null} window The values shown as black and white; null for an ordinary photo.
 * @property {string} letters The patient's sides at the top, bottom, left and right.
 * @property {boolean} ct
 * @property {number[]} accepted
 * @property {number[]} drafted
 * @property {number[]} shares The part of each slice that the prediction marks.
 */

/** @typedef {{id: number, name: string, colour: number[]}} Class */

/**
 * @typedef {object} Status
 * @property {string} session
 * @property {number} revision
 * @property {string} folder
 * @property {string} labels
 * @property {string} out
 * @property {string[]} notes
 * @property {string[]} formats
 * @property {Class[]} classes
 * @property {{phase: string, done: number, total: number, problem: string}} progress
 * @property {number} generation
 * @property {number | null} expectedIou
 * @property {string[]} suggestions
 * @property {{phase: string, done: number, total: number, problems: string[], outdated: boolean}} export
 */

/** @typedef {{x: number, y: number}} Point */

export {};
