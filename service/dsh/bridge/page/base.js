/** The page reaches the plugin's routes in `host/` through these functions. */

/** This is dsh's address, including any path prefix of a reverse proxy. */
const BASE = new URL("../../../../", import.meta.url);

/** Return the address of an image path such as `show/ID/0`. @param {string} path */
export function imageUrl(path) {
  return new URL(`dsh-plugin-image-tools/${path}`, BASE).href;
}

/**
 * Call one of the plugin's routes, and tell it where this page is. If the call is refused, the
 * error carries the fields of the answer's JSON.
 * @param {string} path
 * @param {object} [body] If a body is given, the request is a POST.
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
