/** The view reaches picledger through its host, by calling tools that the model is not shown. */

import { request } from "./connection.js";

/** Hosts pass calls on one by one or limit their rate, so only this many run at once. */
const CALLS_AT_ONCE = 4;
/** This many full images are cached, for paging back and comparing. */
const KEPT_FULL_IMAGES = 4;

/**
 * This maps links to image ids, since the picker and viewer know only links.
 * @type {Map<string, string>}
 */
const imageIds = new Map();
/** @type {Record<"thumb" | "full", Map<string, Promise<Download>>>} */
const downloads = { thumb: new Map(), full: new Map() };
/** @type {(() => void)[]} */
const queue = [];
let freeCalls = CALLS_AT_ONCE;

/** @typedef {{base64: string, mediaType: string}} Download */

/** The service or the host refused a call. `code` and `field` are those of the HTTP API. */
export class CallFailed extends Error {
  /** @param {{reason: string, code?: string, field?: string}} details */
  constructor({ reason, code, field }) {
    super(reason);
    this.code = code;
    this.field = field;
  }
}

/**
 * Parse the JSON in a tool result's first block. Throw `CallFailed` if the result is an error.
 * @param {{content?: {text?: string}[], isError?: boolean}} result
 */
export function contentOf({ content, isError }) {
  const text = content?.[0]?.text ?? "";
  let json;
  try {
    json = JSON.parse(text);
  } catch {
    throw new CallFailed({ reason: text });
  }
  if (isError) throw new CallFailed(json);
  return json;
}

/** @param {string} name @param {object} given */
export async function callTool(name, given) {
  const result = await request("tools/call", { name, arguments: given }).catch((error) => {
    throw new CallFailed({ reason: error.message });
  });
  return contentOf(result);
}

/** @param {string} kind @param {string} id @param {number} offset */
async function readPiece(kind, id, offset) {
  // What the person has just opened goes before the thumbnails that still wait.
  if (freeCalls > 0) freeCalls--;
  else await new Promise((go) => queue[kind === "thumb" ? "push" : "unshift"](() => go(null)));
  try {
    return await callTool("view_read", { kind, id, offset });
  } finally {
    const next = queue.shift();
    if (next) next();
    else freeCalls++;
  }
}

/**
 * Read an image or record in pieces. Each is a multiple of three bytes long, so their base64 can
 * simply be joined.
 * @param {string} kind
 * @param {string} id
 * @returns {Promise<Download>}
 */
async function readWhole(kind, id) {
  const first = await readPiece(kind, id, 0);
  const others = Array.from({ length: Math.ceil(first.size / first.piece) - 1 }, (_, at) =>
    readPiece(kind, id, (at + 1) * first.piece),
  );
  const pieces = [first, ...(await Promise.all(others))];
  // Start again if the content changed between pieces.
  if (pieces.some(({ size }) => size !== first.size)) return readWhole(kind, id);
  return { base64: pieces.map(({ data }) => data).join(""), mediaType: first.mediaType };
}

/**
 * Read a show or a pick, as the HTTP API gives it.
 * @param {"show" | "pick"} kind @param {string} id
 */
export async function readRecord(kind, id) {
  const { base64 } = await readWhole(kind, id);
  const bytes = Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));
  return JSON.parse(new TextDecoder().decode(bytes), (_, value) => {
    if (value?.url && value.id) imageIds.set(value.url, value.id);
    return value;
  });
}

/**
 * Read an image, by its link in a record that was read before.
 * @param {string} url @param {"thumb" | "full"} size
 */
export function readImage(url, size) {
  const [id, kept] = [imageIds.get(url) ?? url, downloads[size]];
  const download = kept.get(id) ?? readWhole(size, id);
  download.catch(() => kept.delete(id));
  kept.delete(id);
  kept.set(id, download);
  if (size === "full" && kept.size > KEPT_FULL_IMAGES) kept.delete([...kept.keys()][0]);
  return download;
}
