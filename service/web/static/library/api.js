/** This module calls the API with the browser's cookie, and the secret that is paired with it. */

import { ROOT, storageKey } from "../common/page.js";
import { randomHex } from "../common/random.js";
import { words } from "./library-strings.js";
import { describeRefusal } from "./refusals.js";

const TIMEOUT_MS = 20_000;
const SECRET_KEY = storageKey("secret");

/** A request failed, and its message is fit to show. Status 0 means that no answer came. */
export class ApiError extends Error {
  /** @param {number} status @param {string} message @param {string} [field] */
  constructor(status, message, field) {
    super(message);
    this.status = status;
    this.field = field;
  }
}

/** This fires `refused` when the API does not accept the cookie. */
export const cookie = new EventTarget();

/** This is `localStorage`, or where that is forbidden, an object that lasts as long as the page. */
export const storage = (() => {
  try {
    localStorage[SECRET_KEY] ||= randomHex();
    return localStorage;
  } catch {
    return /** @type {Record<string, string>} */ ({});
  }
})();

/**
 * Return the header that goes with the cookie. Browsers give a cookie to every port of a host, but
 * keep `localStorage` to one origin, so the server accepts the cookie only with this secret.
 */
export function secretHeader() {
  return { "x-picledger-secret": (storage[SECRET_KEY] ||= randomHex()) };
}

export async function signOut() {
  await send("POST", "signout");
  delete storage[SECRET_KEY];
}

/**
 * Send a request, and return the answer's JSON. Throw an `ApiError` if it fails.
 * @param {string} method
 * @param {string} path A path relative to the service's root.
 * @param {object} [body] A `Blob` goes as it is, and anything else as JSON.
 * @returns {Promise<any>}
 */
export async function send(method, path, body) {
  const json = body && !(body instanceof Blob) && JSON.stringify(body);
  let response, answer;
  try {
    response = await fetch(new URL(path, ROOT), {
      method,
      cache: "no-store",
      referrerPolicy: "same-origin", // Under no-referrer, some browsers send `Origin: null`.
      signal: method === "GET" ? AbortSignal.timeout(TIMEOUT_MS) : null,
      headers: { ...secretHeader(), ...(json && { "content-type": "application/json" }) },
      body: body instanceof Blob ? body : json || null,
    });
    answer = response.status === 204 ? null : await response.json();
  } catch {
    // A reverse proxy has a size limit of its own, and refuses in HTML.
    if (response?.status !== 413) throw new ApiError(0, words.unreachable);
  }
  if (response.ok) return answer;
  if (response.status === 413 && !answer?.field) throw new ApiError(413, words.tooLarge);
  if (response.status === 401 && path.startsWith("api/") && path !== "api/me") {
    cookie.dispatchEvent(new Event("refused"));
  }
  throw new ApiError(response.status, describeRefusal(answer), answer?.field);
}

/**
 * @param {string} path
 * @param {Record<string, string | number | boolean | null>} [query] Empty values are left out.
 */
export function get(path, query = {}) {
  const given = Object.entries(query).flatMap(([key, value]) => (value ? [[key, `${value}`]] : []));
  return send("GET", given.length ? `${path}?${new URLSearchParams(given)}` : path);
}

/** Return a caught `ApiError`. Any other error is a bug, so rethrow it. @param {unknown} error */
export function asApiError(error) {
  if (error instanceof ApiError) return error;
  throw error;
}

/**
 * Return an image's address in the API. Unlike a public link, it does not count as a view.
 * @param {string} id
 */
export function imageUrl(id) {
  return `${ROOT.pathname}api/images/${id}`;
}

/**
 * @typedef {{name: string, admin: boolean, bytes: number, quota: number | null}} Me
 */
