/**
 * This module draws the card of an option that has an image, with the marks that were made on it.
 */

import { element, fill, textButton } from "../common/dom.js";
import { watchGestures } from "../viewer/gestures.js";
import { createComments, drawMarks, startBox } from "../viewer/marks.js";
import { pointAt, toImage } from "../viewer/regions.js";
import { fitFrame, largePicture, thumbnail } from "../common/pictures.js";
import { knownSize } from "../common/sizes.js";
import { limits } from "../limits.js";

/**
 * @param {object} given
 * @param {import("../common/pictures.js").Picture} given.picture
 * @param {HTMLElement} given.line The option's input and label.
 * @param {import("./answer.js").Feedback} given.feedback
 * @param {boolean} given.isReview Whether this is the question's only image, which is shown large.
 * @param {import("../common/strings.js").Strings} given.t
 * @param {(options: {mode: import("../viewer/viewer.js").Mode, comment?: number}) => void} given.open
 * @param {() => void} given.onMarksChange
 */
export function createCard({ picture, line, feedback, isReview, t, open, onMarksChange }) {
  const frame = (isReview ? largePicture : thumbnail)(picture, t);
  const layer = frame.appendChild(element("span", "pl-layer"));
  const enlarge = textButton(t.enlargeShort, () => open({ mode: "look" }), "pl-small", "enlarge");
  const mark = textButton(t.mark, () => open({ mode: "mark" }), "pl-small", "mark");
  const count = mark.appendChild(element("span", "pl-number"));
  const hint = isReview && element("span", "pl-hint pl-for-mouse", {}, t.markHere);
  const comments = element("div", "pl-card-comments");
  enlarge.ariaLabel = t.enlarge(picture.title);
  mark.ariaLabel = t.markImage(picture.title);

  function draw() {
    const { marks, size } = feedback;
    if (size) fitFrame(frame, size);
    drawMarks(layer, feedback);
    fill(count, marks.length > 0 && `${marks.length}`);
    mark.title = marks.length > 0 ? t.markCount(marks.length) : "";
    fill(comments, isReview && marks.length > 0 && createComments(marks, t));
  }

  /** @param {import("./answer.js").Region} region */
  function addMark(region) {
    feedback.size = knownSize(picture);
    const comment = feedback.marks.push({ ...region, comment: "" }) - 1;
    onMarksChange();
    open({ mode: "mark", comment });
  }

  /** Return the image's size, if it is known and another mark is allowed. */
  const sizeToMark = () => feedback.marks.length < limits.imageMarks && knownSize(picture);

  /**
   * Return the index of the mark whose number is at a point, or -1.
   * @param {{x: number, y: number}} at
   */
  function numberAt({ x, y }) {
    return [...layer.querySelectorAll(".pl-number")].findLastIndex((number) => {
      const { left, top, right, bottom } = number.getBoundingClientRect();
      return left <= x && x <= right && top <= y && y <= bottom;
    });
  }

  // The large image can be marked at once. A finger that drags there scrolls the page.
  if (isReview) {
    // The surrounding label would otherwise tick the option.
    frame.addEventListener("click", (event) => event.preventDefault());
    watchGestures(frame, {
      startDrag(from, { pointerType, button }) {
        const size = sizeToMark();
        if (pointerType !== "mouse" || button !== 0 || !size) return;
        return startBox(layer, from, feedback.marks.length, size, addMark);
      },
      tap(at) {
        const [size, comment] = [sizeToMark(), numberAt(at)];
        if (comment >= 0) open({ mode: "mark", comment });
        else if (size) addMark(pointAt(toImage(at, layer, size), size));
        else open({ mode: "mark" });
      },
    });
  }

  draw();
  const node = element(
    "div",
    isReview ? "pl-card pl-review" : "pl-card",
    {},
    element("label", "", {}, frame, line),
    element("div", "pl-card-tools", {}, hint, enlarge, mark),
    comments,
  );
  return { element: node, draw };
}
