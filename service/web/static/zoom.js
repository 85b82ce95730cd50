/** Zooming and panning an image inside a stage: by wheel, drag, pinch or call. */

const TAP_PIXELS = 6;
// Once zoomed, an image this many times taller than wide is read by scrolling.
const LONG_PAGE = 2.5;

/**
 * @param {HTMLElement} stage
 * @param {HTMLImageElement} image Laid out to fit, in the middle of the stage.
 * @param {() => void} onTapBeside A press beside the image that did not turn into a drag.
 */
export function zoomable(stage, image, onTapBeside) {
  let [scale, x, y] = [1, 0, 0];
  /** @type {Map<number, {x: number, y: number}>} */
  const pointers = new Map();
  let travelled = 0;
  let pressedImage = false;

  /** The scale at which one pixel of the image covers one of the page. */
  const actualSize = () => image.naturalWidth / (image.offsetWidth || 1);

  /** @param {number} dx @param {number} dy */
  function pan(dx, dy) {
    const slackX = Math.max(0, (image.offsetWidth * scale - stage.clientWidth) / 2);
    const slackY = Math.max(0, (image.offsetHeight * scale - stage.clientHeight) / 2);
    x = Math.max(-slackX, Math.min(slackX, x + dx));
    y = Math.max(-slackY, Math.min(slackY, y + dy));
    image.style.transform = scale === 1 ? "" : `translate(${x}px, ${y}px) scale(${scale})`;
    stage.classList.toggle("pl-zoomed", scale > 1);
  }

  /**
   * @param {number} factor
   * @param {{x: number, y: number}} [around] A point of the viewport that stays where it is.
   */
  function zoom(factor, around) {
    const box = stage.getBoundingClientRect();
    const fromX = around ? around.x - box.left - box.width / 2 : 0;
    const fromY = around ? around.y - box.top - box.height / 2 : 0;
    const next = Math.max(1, Math.min(Math.max(8, 4 * actualSize()), scale * factor));
    const change = next / scale - 1;
    scale = next;
    pan((x - fromX) * change, (y - fromY) * change);
  }

  stage.onpointerdown = (event) => {
    if (event.button !== 0) return;
    travelled = pointers.size ? Infinity : 0;
    pressedImage = event.target === image;
    pointers.set(event.pointerId, { x: event.clientX, y: event.clientY });
    stage.setPointerCapture(event.pointerId);
  };
  stage.onpointermove = (event) => {
    const was = pointers.get(event.pointerId);
    if (!was) return;
    const now = { x: event.clientX, y: event.clientY };
    const other = [...pointers.values()].find((point) => point !== was);
    pointers.set(event.pointerId, now);
    travelled += distance(now, was);
    if (other) zoom(distance(now, other) / (distance(was, other) || 1), other);
    else pan(now.x - was.x, now.y - was.y);
  };
  stage.onpointerup = stage.onpointercancel = (event) => void pointers.delete(event.pointerId);
  stage.onclick = (event) => {
    if (travelled > TAP_PIXELS) return;
    const closer = scale > 1 ? 0 : Math.max(2, actualSize());
    if (pressedImage) zoom(closer, { x: event.clientX, y: event.clientY });
    else onTapBeside();
  };
  stage.addEventListener(
    "wheel",
    (event) => {
      event.preventDefault();
      const isLongPage = image.naturalHeight > LONG_PAGE * image.naturalWidth;
      if (scale > 1 && isLongPage && !event.ctrlKey) return pan(-event.deltaX, -event.deltaY);
      const speed = event.ctrlKey ? 0.01 : 0.002; // a pinch on a trackpad sends small steps
      zoom(Math.exp(-event.deltaY * speed), { x: event.clientX, y: event.clientY });
    },
    { passive: false },
  );

  return { zoom, pan, reset: () => zoom(0), isZoomed: () => scale > 1 };
}

/** @param {{x: number, y: number}} a @param {{x: number, y: number}} b */
function distance(a, b) {
  return Math.hypot(a.x - b.x, a.y - b.y);
}
