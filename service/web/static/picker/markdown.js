/**
 * This module renders the markdown that models write. The result is built from text nodes, so HTML
 * stays text. It loads nothing: an image becomes a link.
 */

import { element } from "../common/dom.js";

/** Quotes and lists that are nested deeper than this stay plain text. */
const DEEPEST = 8;

const FENCE = /^ {0,3}(`{3,}(?=[^`]*$)|~{3,})/;
const HEADING = /^ {0,3}#{1,6} +(.*)/;
const RULE = /^ {0,3}([-*_])(?: *\1){2,} *$/;
const QUOTE = /^ {0,3}> ?/;
const ITEM = /^ {0,3}(?:[-*+]|(\d{1,9})[.)]) +/;
const TABLE_RULE = /^(?=.*\|)(?=.*-)[ :|-]+$/;

// Spans are bounded, so that a text full of unclosed ones takes linear time.
const INLINE = new RegExp(
  [
    /\\(?<escaped>[!-/:-@[-`{-~])/u,
    /(?<ticks>`{1,3})(?<code>[^`].{0,999}?)\k<ticks>(?!`)/u,
    /!?\[(?<label>[^[\]]{0,999})\]\((?<target>(?:[^\s()]|\([^\s()]{0,99}\)){1,2000})(?: "[^"]{0,999}")?\)/u,
    /<(?<bracketed>https?:\/\/[^\s<>]{1,2000})>/u,
    /(?<bare>https?:\/\/[\w#%&+,./:;=?@~-]{0,2000}[\w/=])/u,
    /(?<stars>\*{1,3}|~~)(?<starred>[^\s*](?:.{0,999}?[^\s\\])??)\k<stars>(?!\*(?!\*))/u,
    /(?<![\p{L}\p{N}_])(?<lines>_{1,3})(?<lined>[^\s_](?:.{0,999}?\S)??)\k<lines>(?![\p{L}\p{N}_])/u,
  ]
    .map(({ source }) => source)
    .join("|"),
  "gsu",
);

/**
 * @param {string} text
 * @param {(url: string) => unknown} [openLink] Opens a link, in a frame that may not do so itself.
 */
export function createMarkdown(text, openLink) {
  const lines = text.split(/\r\n?|\n/).map((line) => line.replace(/^\t+/, indentation));
  const node = element("div", "pl-detail pl-markdown", {}, ...blocksOf(lines, 0));
  for (const link of node.querySelectorAll("a")) {
    // Enter on a link must not reach the picker, which would submit.
    link.onkeydown = (event) => event.key === "Enter" && event.stopPropagation();
    link.onclick = (event) => {
      if (!openLink) return;
      event.preventDefault();
      openLink(link.href);
    };
  }
  return node;
}

/** @param {string} tabs */
function indentation(tabs) {
  return "    ".repeat(tabs.length);
}

/**
 * Render all of `lines` as blocks, and empty the array.
 * @param {string[]} lines @param {number} depth @returns {HTMLElement[]}
 */
function blocksOf(lines, depth) {
  if (depth > DEEPEST) return [element("p", "", {}, lines.join("\n"))];
  const blocks = [];
  while (lines.length > 0) {
    if (lines[0].trim()) blocks.push(takeBlock(lines, depth));
    else lines.shift();
  }
  return blocks;
}

/**
 * Remove and return the leading lines that `belongs` accepts.
 * @param {string[]} lines @param {(line: string, index: number) => unknown} belongs
 */
function takeWhile(lines, belongs) {
  const end = lines.findIndex((line, index) => !belongs(line, index));
  return lines.splice(0, end < 0 ? lines.length : end);
}

/**
 * Remove the first block from `lines`, and render it.
 * @param {string[]} lines @param {number} depth
 */
function takeBlock(lines, depth) {
  const [first] = lines;
  const [fence, heading] = [FENCE.exec(first)?.[1], HEADING.exec(first)?.[1]];
  const startsTable = (/** @type {number} */ at) =>
    lines[at].includes("|") && TABLE_RULE.test(lines[at + 1] ?? "");
  if (fence) {
    const code = takeWhile(lines, (line, at) => at === 0 || !line.trim().startsWith(fence));
    lines.shift();
    return element("pre", "", {}, element("code", "", {}, code.slice(1).join("\n")));
  }
  if (heading !== undefined || RULE.test(first)) {
    lines.shift();
    return heading === undefined ? element("hr", "") : element("h3", "", {}, ...spansOf(heading));
  }
  if (QUOTE.test(first)) {
    const quoted = takeWhile(lines, (line) => QUOTE.test(line)).map((l) => l.replace(QUOTE, ""));
    return element("blockquote", "", {}, ...blocksOf(quoted, depth + 1));
  }
  if (ITEM.test(first)) return takeList(lines, depth);
  if (startsTable(0)) return tableOf(takeWhile(lines, (line) => line.includes("|")));
  const starts = [FENCE, HEADING, RULE, QUOTE, ITEM];
  const paragraph = takeWhile(
    lines,
    (line, at) => line.trim() && !starts.some((start) => start.test(line)) && !startsTable(at),
  );
  return element("p", "", {}, ...spansOf(paragraph.join("\n")));
}

/** @param {string[]} lines @param {number} depth */
function takeList(lines, depth) {
  const start = ITEM.exec(lines[0])?.[1];
  const list = start ? element("ol", "", { start: Number(start) }) : element("ul", "");
  for (;;) {
    const [marker, number] = ITEM.exec(lines[0] ?? "") ?? [];
    if (!marker || !number !== !start) return list;
    const inside = " ".repeat(marker.search(/\S/) + 2);
    const [first, ...rest] = takeWhile(
      lines,
      (line, at) => at === 0 || !line.trim() || line.startsWith(inside),
    );
    const own = rest.map((line) => line.slice(Math.min(marker.length, line.search(/\S|$/))));
    const blocks = blocksOf([first.slice(marker.length), ...own], depth + 1);
    list.append(element("li", "", {}, ...blocks));
  }
}

/** @param {string[]} lines */
function tableOf([head, , ...rows]) {
  /** @param {string} line @param {"th" | "td"} tag */
  function rowOf(line, tag) {
    const inner = line.trim().replace(/^\||(?<!\\)\|$/g, "");
    const cells = inner.split(/(?<!\\)\|/).map((cell) => spansOf(cell.trim()));
    return element("tr", "", {}, ...cells.map((spans) => element(tag, "", {}, ...spans)));
  }
  return element("table", "", {}, rowOf(head, "th"), ...rows.map((row) => rowOf(row, "td")));
}

/** @param {string} text @returns {(string | HTMLElement)[]} */
function spansOf(text) {
  const spans = [];
  let end = 0;
  for (const found of text.matchAll(INLINE)) {
    spans.push(text.slice(end, found.index), spanOf(found.groups ?? {}) ?? found[0]);
    end = found.index + found[0].length;
  }
  return [...spans, text.slice(end)];
}

/**
 * Render one match of `INLINE`. Return undefined for a link that is not http or https.
 * @param {Record<string, string>} found
 */
function spanOf({ escaped, code, label, target, bracketed, bare, stars, starred, lines, lined }) {
  if (escaped) return escaped;
  if (code) return element("code", "", {}, code);
  const href = target ?? bracketed ?? bare;
  if (href) {
    const link = { href, title: href, target: "_blank", rel: "noopener noreferrer" };
    const words = label && !label.includes("://") ? spansOf(label) : [label || href];
    return /^https?:\/\//i.test(href) ? element("a", "", link, ...words) : undefined;
  }
  const [delimiter, spans] = [stars ?? lines, spansOf(starred ?? lined)];
  if (delimiter === "~~") return element("del", "", {}, ...spans);
  const inner = delimiter.length === 2 ? spans : [element("em", "", {}, ...spans)];
  return delimiter.length === 1 ? inner[0] : element("strong", "", {}, ...inner);
}
