/** This module finds the service, and makes HTTP requests to it. */

import { Fault, Refusal, unlessAborted } from "./errors.js";
import { call } from "./python.js";

const RECONNECT_MS = 3000;

/** @type {Promise<{url: string, token: string}> | undefined} */
let connection;
let mayReconnectAt = 0;

/** Find the service, starting it if it is down. Callers at about the same time share one try. */
export function connect() {
  if (!connection || Date.now() >= mayReconnectAt) {
    mayReconnectAt = Infinity;
    connection = call("connect").finally(() => (mayReconnectAt = Date.now() + RECONNECT_MS));
    connection.catch(() => {}); // Whoever awaits the connection gets its failure.
  }
  return connection;
}

/**
 * @typedef {object} Options
 * @property {AbortSignal} signal
 * @property {string} [method]
 * @property {Record<string, string>} [headers]
 * @property {object} [body] The body, which is sent as JSON.
 * @property {boolean} [isPublic] Whether to leave out the token.
 * @property {boolean} [isPolling] Whether to leave a stopped service alone, as after `picledger
 *   stop`.
 */

/**
 * Send a request to the service. If that fails, find or start the service and try once more. Reject
 * with a `Fault`, or with the signal's reason.
 * @param {string} path
 * @param {Options} options
 */
export function request(path, { signal, method, headers, body, isPublic, isPolling }) {
  /** @param {Promise<{url: string, token: string}>} pending */
  async function attempt(pending) {
    const { url, token } = await pending;
    const own = { Authorization: `Bearer ${token}`, "Content-Type": "application/json" };
    const response = await fetch(url + path, {
      signal,
      method,
      headers: { ...(!isPublic && own), ...headers },
      body: JSON.stringify(body),
      redirect: "manual",
    }).catch(({ cause, message }) => {
      throw new Fault("unreachable", `${url}: ${cause?.message || cause?.code || message}`);
    });
    if (response.status === 401) throw new Fault("token", `${url} refused the token`);
    return response;
  }
  const response = attempt(connection ?? connect()).catch((error) => {
    if (signal.aborted || isPolling) throw error;
    return attempt(connect());
  });
  return unlessAborted(response, signal);
}

/**
 * Call the JSON API. Reject as `request` does, or with a `Refusal`.
 * @param {string} path
 * @param {Options} options
 * @returns {Promise<any>}
 */
export async function api(path, options) {
  const response = await request(path, options);
  if (response.status === 204) return undefined;
  const answer = await response.json().catch(() => options.signal.throwIfAborted());
  if (response.ok && answer) return answer;
  if (!answer?.detail) {
    const { origin } = new URL(response.url);
    throw new Fault("unreachable", `${origin} returned HTTP ${response.status}, not as picledger`);
  }
  if (response.status >= 500) throw new Fault("store", answer.detail);
  throw new Refusal(response.status, answer);
}
