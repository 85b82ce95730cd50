/** How this page reaches the host half. */

/** Where dsh is, behind whatever proxy and prefix. */
const BASE = new URL("../../../../", import.meta.url);

/** @param {string} path Such as `show/ID/0`. */
export function imageUrl(path) {
  return new URL(`dsh-plugin-image-tools/${path}`, BASE).href;
}

/**
 * Each request also tells the host half where this page is. A rejection carries the answer's JSON.
 * @param {string} path
 * @param {object} [body] With one, it is a POST.
 * @returns {Promise<any>}
 */
export async function askHost(path, body) {
  const response = await fetch(new URL(`picledger-bridge/${path}`, BASE), {
    method: body ? "POST" : "GET",
    headers: { "Content-Type": "application/json", "X-Picledger-Base": BASE.href },
    body: JSON.stringify(body),
  });
  const answer = await response.json();
  if (!response.ok) throw Object.assign(new Error(`HTTP ${response.status}`), answer);
  return answer;
}
