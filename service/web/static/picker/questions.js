/** This module reads questions as the API and the hosts pass them. */

/**
 * @typedef {object} Question
 * @property {string} id
 * @property {string} question
 * @property {string} [header]
 * @property {string} [detail]
 * @property {boolean} [multiSelect]
 * @property {{label: string, description?: string}[]} [options]
 * @property {{option: number, url: string, width?: number, height?: number}[]} [images]
 */

/** @typedef {{id: string, selected: string[], custom?: string}} Answer */

const MARKER = /^<!--dsh-pick:v1:([\w-]+)-->/;
const RECOMMENDED = /\s*[(（]\s*(?:recommended|推荐)\s*[)）]\s*$/i;

/**
 * Read the marker that starts a question's `detail`: the id that opens its images, and the indexes
 * of the options that have one. Return null if there is no valid marker.
 * @param {Question} question
 * @returns {{pickId: string, images: number[]} | null}
 */
export function readMarker(question) {
  try {
    const encoded = MARKER.exec(question.detail ?? "")?.[1] ?? "";
    const marker = JSON.parse(atob(encoded.replaceAll("-", "+").replaceAll("_", "/")));
    return /^[\w-]+$/.test(marker.pickId) && marker.images.every(Number.isInteger) ? marker : null;
  } catch {
    return null;
  }
}

/** Return a question's detail without its marker. @param {Question} question */
export function visibleDetail(question) {
  return (question.detail ?? "").replace(MARKER, "").trim();
}

/**
 * Split the suffix "(recommended)" off a label, for display. Answers carry the whole label.
 * @param {string} label
 */
export function displayed(label) {
  const title = label.replace(RECOMMENDED, "");
  return { title, isRecommended: title !== label };
}
