/** The Difference layout highlights what changed, and steps from one change to the next. */

import { element, fill, iconButton } from "../common/dom.js";
import { findChanges } from "./changes.js";

/** @import { Region } from "../picker/answer.js" */

/**
 * Position a node over a region, which is measured in widths of the overlay.
 * @template {HTMLElement} T @param {T} node @param {Region} region
 */
function place(node, { x, y, width, height }) {
  const [left, top, across, down] = [x, y, width, height].map((share) => `${100 * share}cqw`);
  Object.assign(node.style, { left, top, width: across, height: down });
  return node;
}

/**
 * @param {import("./stage.js").Stage[]} stages The stages of the two sides.
 * @param {import("../common/strings.js").Strings} t
 */
export function createDifference(stages, t) {
  /** These images were compared last. @type {(HTMLImageElement | undefined)[] | undefined} */
  let images;
  /** @type {{region: Region, outlines: HTMLElement[]}[]} */
  let changes = [];
  let current = 0;
  let search = new AbortController();

  const status = element("span", "", { role: "status" });
  const buttons = [
    iconButton("previous", t.previousChange, () => step(-1)),
    iconButton("next", t.nextChange, () => step(1)),
  ];
  const hint = element("span", "pl-hint", {}, t.movedCounts);
  const stepper = element("div", "pl-stepper", { hidden: true }, ...buttons, status, hint);
  const parts = [stepper, ...stages.map(({ overlay }) => overlay)];

  /** @param {number} by */
  function step(by) {
    if (!changes.length || stepper.hidden) return;
    current = (current + by + changes.length) % changes.length;
    changes.forEach(({ outlines }, at) => {
      for (const outline of outlines) outline.classList.toggle("pl-current", at === current);
    });
    fill(status, t.change(current + 1, changes.length));
    stages[0].zoom.reveal(changes[current].region);
  }

  /** @param {HTMLElement[]} nodes @param {boolean} isHidden */
  function setHidden(nodes, isHidden) {
    const hasFocus = nodes.some((node) => node.contains(document.activeElement));
    if (isHidden && hasFocus) stepper.closest("dialog")?.focus();
    for (const node of nodes) node.hidden = isHidden;
  }

  /** @param {import("./changes.js").Changes} found */
  function draw({ regions, highlights, isIdentical }) {
    changes = regions.map((region) => ({
      region,
      outlines: stages.map(() => place(element("span", "pl-change"), region)),
    }));
    stages[1].overlay.append(...highlights.map(({ canvas, region }) => place(canvas, region)));
    stages.forEach(({ overlay }, side) =>
      overlay.append(...changes.map(({ outlines }) => outlines[side])),
    );
    setHidden([...buttons, hint], !changes.length);
    if (changes.length) step(0);
    else fill(status, isIdentical ? t.identical : t.onlyNoise);
  }

  /** Compare the images on the stages once both have loaded, unless that has been done. */
  function show() {
    const wanted = stages.map((stage) => stage.fullImage());
    const wasHidden = stepper.hidden;
    setHidden(parts, false);
    if (wanted.every((image, side) => image === images?.[side])) {
      if (wasHidden) step(0);
      return;
    }
    search.abort();
    [images, changes, current] = [wanted, [], 0];
    setHidden([...buttons, hint], true);
    for (const { overlay } of stages) fill(overlay);
    fill(status, t.findingChanges);
    const [first, second] = images;
    if (!first || !second) return;
    const { signal } = (search = new AbortController());
    findChanges([first, second], signal).then(
      draw,
      () => signal.aborted || fill(status, t.changesFailed),
    );
  }

  return { stepper, show, hide: () => setHidden(parts, true), step };
}
