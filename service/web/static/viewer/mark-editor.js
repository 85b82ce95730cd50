/** The mark editor adds and removes marks in the viewer, and lists their comments in a panel. */

import { element, fill, textButton } from "../common/dom.js";
import { absorbSecondClick } from "../common/double-click.js";
import { createMarkItem } from "./mark-item.js";
import { startBox } from "./marks.js";
import { boxBetween, pointAt, toImage, touchesImage } from "./regions.js";
import { limits } from "../limits.js";

/** @import { Feedback, Region } from "../picker/answer.js" */
/** @import { Size } from "../common/sizes.js" */

/** A box that is added by its button reaches this many screen pixels from the centre. */
const NEW_BOX_REACH = 60;
/** This matches the `key` of a press that types, composes or erases a character. */
const TYPING_KEY = /^(.|Dead|Process|Backspace)$/u;

/**
 * @param {object} given
 * @param {import("./stage.js").Stage} given.stage
 * @param {import("../common/strings.js").Strings} given.t
 * @param {() => void} given.onChange
 * @param {() => void} given.onDone
 */
export function createMarkEditor({ stage, t, onChange, onDone }) {
  /** @type {Feedback} */
  let feedback = { label: "", marks: [] };
  /** @type {ReturnType<typeof createMarkItem>[]} */
  let items = [];
  /** @type {(typeof items)[number] | undefined} */
  let selected;

  const list = element("ol", "pl-comments");
  const status = element("p", "pl-panel-status", { role: "status" });
  const addBox = textButton(t.addBox, () => addInMiddle(NEW_BOX_REACH), "pl-small");
  const panel = element(
    "section",
    "pl-panel",
    { ariaLabel: t.marks },
    element(
      "div",
      "pl-panel-bar",
      {},
      addBox,
      textButton(t.addPoint, () => addInMiddle(0), "pl-small"),
      textButton(t.done, onDone, "pl-small pl-primary"),
    ),
    element(
      "div",
      "pl-panel-list",
      {},
      list,
      element("p", "pl-hint pl-for-mouse", {}, t.markByMouse),
      element("p", "pl-hint pl-for-mouse", {}, t.markByKeys),
      element("p", "pl-hint pl-for-touch", {}, t.markByTouch),
    ),
    status,
  );

  function draw() {
    const { marks, size = { width: 1, height: 1 } } = feedback;
    selected = undefined;
    items = marks.map((mark, index) =>
      createMarkItem({
        mark,
        number: index + 1,
        size,
        stage,
        t,
        onChange,
        onSelect: () => select(index),
        onRemove: () => remove(index),
      }),
    );
    fill(stage.layer, ...items.map(({ shape }) => shape));
    fill(list, ...items.map(({ row }) => row));
    fill(status);
  }

  /** Select a mark, or none if the index is -1. @param {number} index */
  function select(index) {
    selected = items[index];
    items.forEach(({ shape, row }, at) => {
      for (const node of [shape, row]) node.classList.toggle("pl-selected", at === index);
    });
  }

  /** Return the image's size if a mark can be added now. At the limit, tell the person so. */
  function sizeIfOpen() {
    if (feedback.marks.length >= limits.imageMarks)
      return void fill(status, t.tooManyMarks(limits.imageMarks));
    return stage.layer.isConnected ? stage.size() : undefined;
  }

  /** @param {Region} region @param {Size} size */
  function add(region, size) {
    feedback.size = size;
    feedback.marks.push({ ...region, comment: "" });
    onChange();
    draw();
    return items[items.length - 1];
  }

  /**
   * Add a mark at the centre of the view, for the arrow keys to move. A reach of 0 gives a point.
   * @param {number} reach
   */
  function addInMiddle(reach) {
    const size = sizeIfOpen();
    if (!size) return;
    const { x, y } = stage.zoom.centre();
    const [a, b] = [-reach, reach].map((by) =>
      toImage({ x: x + by, y: y + by }, stage.layer, size),
    );
    add(reach ? boxBetween(a, b, size) : pointAt(a, size), size).startPlacing();
    absorbSecondClick();
  }

  /** @param {number} index */
  function remove(index) {
    const [mark] = feedback.marks.splice(index, 1);
    onChange();
    draw();
    const restore = () => {
      feedback.marks.splice(index, 0, mark);
      onChange();
      draw();
      items[index].startPlacing();
      absorbSecondClick();
    };
    const undo = textButton(t.undo, restore, "pl-small");
    fill(status, t.markRemoved(index + 1), undo);
    undo.focus();
    absorbSecondClick();
  }

  /**
   * Return the mark that was pressed. Shift ignores marks, so that one can start inside another.
   * @param {PointerEvent} press
   */
  function itemUnder({ target, shiftKey }) {
    return items.find(({ shape }) => !shiftKey && target instanceof Node && shape.contains(target));
  }

  return {
    panel,
    /** Edit this image's marks, in place. @param {Feedback} next */
    show(next) {
      feedback = next;
      draw();
    },
    /** @param {number} index */
    editComment: (index) => items[index]?.comment.focus(),
    /** Keep the selected mark and its comment in view, as when a phone's keyboard has opened. */
    revealSelected() {
      if (!selected) return;
      selected.row.scrollIntoView({ block: "nearest" });
      const { top, bottom } = selected.shape
        .getElementsByClassName("pl-number")[0]
        .getBoundingClientRect();
      stage.zoom.scrollBy(0, (top + bottom) / 2 - stage.zoom.centre().y);
    },
    /**
     * If the key types and a mark is selected, move the focus to that mark's comment, where the
     * browser then puts the character. Return whether the focus moved.
     * @param {KeyboardEvent} event
     */
    takeTyping({ key, target }) {
      const pressesButton =
        key === " " && target instanceof HTMLButtonElement && !stage.layer.contains(target);
      if (!selected || !TYPING_KEY.test(key) || pressesButton) return false;
      selected.comment.focus();
      return true;
    },
    /** @type {import("./gestures.js").Gestures} */
    tool: {
      startDrag(from, press) {
        const item = itemUnder(press);
        if (item) return item.startDrag(from, press.target);
        const size = sizeIfOpen();
        if (!size) return;
        const onDrawn = (/** @type {Region} */ region) => add(region, size).comment.focus();
        return startBox(stage.layer, from, items.length, size, onDrawn);
      },
      tap(at, press) {
        const item = itemUnder(press);
        if (item) return item.startPlacing();
        const size = sizeIfOpen();
        const point = size && toImage(at, stage.layer, size);
        if (point && touchesImage(point, point, size))
          add(pointAt(point, size), size).comment.focus();
        else select(-1);
      },
    },
  };
}
