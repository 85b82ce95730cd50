/** Where this page reaches dsh, behind whatever proxy and prefix. */
export const BASE = new URL("../../../../", import.meta.url);

/** @param {string} path Such as `show/ID/0`. */
export function imageUrl(path) {
  return new URL(`dsh-plugin-image-tools/${path}`, BASE).href;
}
