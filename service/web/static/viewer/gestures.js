/** This module tells taps, drags and pinches apart, for a mouse, a pen and fingers alike. */

/** @typedef {{x: number, y: number}} Point */

/**
 * @typedef {object} Drag
 * @property {(to: Point) => void} move
 * @property {() => void} end
 * @property {() => void} [cancel] Called when a second finger lands, or the browser takes over.
 */

/**
 * @typedef {object} Gestures These handlers get points in the viewport's coordinates.
 * @property {(from: Point, press: PointerEvent) => Drag | undefined} startDrag
 * @property {(at: Point, press: PointerEvent) => void} [tap]
 * @property {(factor: number, from: Point, to: Point) => void} [pinch] Gets the change of scale,
 *   and the movement of the point between the fingers.
 */

/** A press may move this many pixels and still be a tap. */
const [MOUSE_SLOP, FINGER_SLOP] = [4, 9];

/** @param {MouseEvent} event @returns {Point} */
export function pointOf({ clientX, clientY }) {
  return { x: clientX, y: clientY };
}

/** @param {Point} a @param {Point} b */
function distance(a, b) {
  return Math.hypot(a.x - b.x, a.y - b.y);
}

/** @param {Point} a @param {Point} b */
function middle(a, b) {
  return { x: (a.x + b.x) / 2, y: (a.y + b.y) / 2 };
}

/** @param {HTMLElement} node @param {Gestures} gestures */
export function watchGestures(node, { startDrag, tap, pinch }) {
  /** @type {Map<number, Point>} */
  const pointers = new Map();
  /** This press may still become a tap. @type {PointerEvent | undefined} */
  let press;
  /** @type {Drag | undefined} */
  let drag;

  function abandon() {
    drag?.cancel?.();
    drag = press = undefined;
  }

  node.onpointerdown = (event) => {
    abandon();
    const isScrollbar =
      event.target === node &&
      (event.offsetX >= node.clientWidth || event.offsetY >= node.clientHeight);
    if (event.button > 1 || isScrollbar) return;
    if (event.isPrimary) pointers.clear();
    if (pointers.size === 0) press = event;
    pointers.set(event.pointerId, pointOf(event));
    node.setPointerCapture(event.pointerId);
  };
  node.onpointermove = (event) => {
    const [was, now] = [pointers.get(event.pointerId), pointOf(event)];
    if (!was) return;
    const other = [...pointers.values()].find((point) => point !== was);
    pointers.set(event.pointerId, now);
    if (other) {
      const factor = distance(now, other) / (distance(was, other) || 1);
      return pinch?.(factor, middle(was, other), middle(now, other));
    }
    const slop = event.pointerType === "touch" ? FINGER_SLOP : MOUSE_SLOP;
    if (press && distance(now, pointOf(press)) > slop) {
      drag = startDrag(pointOf(press), press);
      press = undefined;
    }
    drag?.move(now);
  };
  node.onpointerup = (event) => {
    pointers.delete(event.pointerId);
    drag?.end();
    drag = undefined;
  };
  node.onpointercancel = (event) => {
    pointers.delete(event.pointerId);
    abandon();
  };
  // Otherwise Chromium ends a quick drag with an invisible fling, which swallows the next tap.
  node.addEventListener("touchmove", (event) => drag && event.preventDefault(), { passive: false });
  // A tap acts on its click, which comes after the browser has moved the focus.
  node.onclick = (event) => {
    if (event.detail === 0) return; // A key has pressed a button inside the node.
    if (!press?.isTrusted) event.preventDefault();
    else if (event.detail === 1) tap?.(pointOf(press), press);
  };
}
