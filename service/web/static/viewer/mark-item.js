/**
 * This module edits one mark: its shape on the image, and its row in the list. The focus stays in
 * the comment even while the arrow keys move the mark, because input methods and dead keys only
 * work if a text box has the focus before the first key is pressed.
 */

import { arrowOf, element, iconButton, isPlainEnter } from "../common/dom.js";
import { placeMark } from "./marks.js";
import { boxBetween, cornersOf, grownBy, movedBy, toImage } from "./regions.js";

/** @import { Mark, Region } from "../picker/answer.js" */
/** @import { Drag, Point } from "./gestures.js" */

const KEY_STEP_PIXELS = 10;
/** These keys neither type nor move the caret. */
const PASSIVE_KEYS = ["Shift", "Control", "Alt", "Meta", "PageUp", "PageDown"];

/**
 * @param {object} given
 * @param {Mark} given.mark Edits are written into it.
 * @param {number} given.number
 * @param {import("../common/sizes.js").Size} given.size
 * @param {import("./stage.js").Stage} given.stage
 * @param {import("../common/strings.js").Strings} given.t
 * @param {() => void} given.onChange
 * @param {() => void} given.onSelect
 * @param {() => void} given.onRemove
 */
export function createMarkItem({ mark, number, size, stage, t, onChange, onSelect, onRemove }) {
  const handles = cornersOf(mark).map(() => element("span", "pl-handle"));
  const badge = element("button", "pl-number", { type: "button" }, `${number}`);
  const shape = element("span", "pl-region", {}, element("span", "pl-box", {}, ...handles), badge);
  const comment = element("textarea", "", {
    value: mark.comment,
    rows: 2,
    placeholder: t.commentPrompt,
    ariaLabel: t.commentOn(number),
  });
  const row = element(
    "li",
    "",
    {},
    element("span", "pl-number", { ariaHidden: "true" }, `${number}`),
    comment,
    iconButton("remove", t.removeMark(number), onRemove),
  );
  const reveal = () => badge.scrollIntoView({ block: "nearest", inline: "nearest" });
  /** While this is true, keys that are pressed in the comment move, resize and remove the mark. */
  let isPlacing = false;

  /** @param {boolean} value */
  function setPlacing(value) {
    isPlacing = shape.classList.toggle("pl-placing", value);
  }

  /**
   * Select the mark for moving. On a touch screen its number takes the focus, to avoid a keyboard.
   */
  function startPlacing() {
    setPlacing(!matchMedia("(pointer: coarse)").matches);
    (isPlacing ? comment : badge).focus({ preventScroll: true });
    row.scrollIntoView({ block: "nearest" });
  }

  /** @param {Partial<Region>} region */
  function reshape(region) {
    Object.assign(mark, region);
    placeMark(shape, mark, size);
    badge.ariaLabel = t.markNamed(number, t.region(mark));
  }

  /**
   * Start to move the mark, or to resize it if a corner was grabbed.
   * @param {Point} from @param {EventTarget | null} grabbed @returns {Drag}
   */
  function startDrag(from, grabbed) {
    const { x, y, width, height } = mark;
    const before = { x, y, width, height };
    const start = toImage(from, stage.layer, size);
    const corner = handles.findIndex((handle) => handle === grabbed);
    const [held, opposite] = [cornersOf(before)[corner], cornersOf(before)[3 - corner]];
    startPlacing();
    return {
      move(to) {
        const now = toImage(to, stage.layer, size);
        const [across, down] = [now.x - start.x, now.y - start.y];
        if (!held) reshape(movedBy(before, across, down, size));
        else reshape(boxBetween(opposite, { x: held.x + across, y: held.y + down }, size));
      },
      end: onChange,
      cancel: () => reshape(before),
    };
  }

  /**
   * Move, resize or remove the mark by a key. Return whether the key was such a one.
   * @param {KeyboardEvent} event
   */
  function placeByKey(event) {
    const arrow = arrowOf(event);
    if (arrow) {
      const isFine = event.altKey || event.ctrlKey || event.metaKey;
      const step = isFine ? 1 : Math.max(1, Math.round(KEY_STEP_PIXELS / stage.scale()));
      reshape((event.shiftKey ? grownBy : movedBy)(mark, arrow.x * step, arrow.y * step, size));
      reveal();
      onChange();
    } else if (event.key === "Delete" || (event.key === "Backspace" && !mark.comment)) {
      if (!event.repeat) onRemove();
    } else return false;
    event.preventDefault();
    event.stopPropagation();
    return true;
  }

  badge.onfocus = () => {
    onSelect();
    row.scrollIntoView({ block: "nearest" });
  };
  badge.onclick = () => comment.focus();
  badge.onkeydown = (event) => void placeByKey(event);
  comment.onfocus = () => {
    onSelect();
    if (!isPlacing) reveal();
  };
  comment.onblur = comment.onpointerdown = () => setPlacing(false);
  comment.oninput = () => {
    setPlacing(false);
    mark.comment = comment.value;
    onChange();
  };
  comment.onkeydown = (event) => {
    if (isPlainEnter(event)) {
      event.preventDefault();
      setPlacing(!isPlacing);
    } else if (isPlacing && !PASSIVE_KEYS.includes(event.key)) setPlacing(placeByKey(event));
  };

  reshape({});
  return { shape, row, comment, startPlacing, startDrag };
}
