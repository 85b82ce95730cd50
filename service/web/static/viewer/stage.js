/** A stage is the area of the viewer that loads one picture, and handles the pointer on it. */

import { arrange, element, fill } from "../common/dom.js";
import { absorbSecondClick } from "../common/double-click.js";
import { pointOf, watchGestures } from "./gestures.js";
import { load, loadWithRetries } from "../common/loading.js";
import { clamp, knownSize, naturalSize } from "../common/sizes.js";
import { zoomable } from "./zoom.js";

/** @import { Gestures, Point } from "./gestures.js" */
/** @import { Picture } from "../common/pictures.js" */
/** @import { Size } from "../common/sizes.js" */
/** @import { Strings } from "../common/strings.js" */

/** @typedef {ReturnType<typeof createStage>} Stage */

const SWIPE_PIXELS = 48;
/** From this scale on, pixels are drawn as squares. */
const CRISP_SCALE = 2;
/** The last few pictures stay loaded, so that turning between them does not flash. */
const LOADED_PICTURES = 6;

/**
 * Start to load a picture, and return an object that follows the progress. The thumbnail is usually
 * cached, and is shown until the full image arrives.
 * @param {Picture} picture
 * @param {string} alt
 * @param {Strings} t
 * @param {() => void} onProgress
 */
function startLoading(picture, alt, t, onProgress) {
  const [small, full] = [0, 1].map(() => element("img", "", { alt, draggable: false }));
  /** @type {{image?: HTMLImageElement, size?: Size, notice?: HTMLElement, isFull?: boolean}} */
  const state = { size: knownSize(picture) };
  const advance = (/** @type {typeof state} */ change) => {
    Object.assign(state, change);
    onProgress();
  };
  load(small, picture, "thumb").then(
    () => advance({ image: state.image ?? small }),
    () => {},
  );
  loadWithRetries(full, picture, "full", (notice) => advance({ notice }), t).then(() => {
    full.classList.add("pl-full");
    const size = state.size ?? naturalSize(full);
    advance({ image: full, size, notice: undefined, isFull: true });
  });
  return state;
}

/**
 * @param {object} given
 * @param {Strings} given.t
 * @param {import("./zoom.js").View} given.view
 * @param {() => void} given.onChange Called when the view, the stage's size or its picture changes.
 * @param {(step: number) => void} given.onSwipe
 * @param {() => void} given.onTapBeside
 */
export function createStage({ t, view, onChange, onSwipe, onTapBeside }) {
  const layer = element("div", "pl-layer");
  const sheet = element("div", "pl-sheet");
  const overlay = element("div", "pl-overlay");
  const canvas = element("div", "pl-canvas", {}, sheet, overlay);
  const box = element(
    "div",
    "pl-stage",
    { tabIndex: 0, role: "group", ariaLabel: t.pictureArea },
    canvas,
  );
  const status = element("div", "pl-status", { role: "status" });
  const loading = element("span", "pl-loading", {}, element("span", "pl-spinner"), t.loading);
  const zoom = zoomable(box, canvas, view, onChange);
  /** @type {Map<Picture, ReturnType<typeof startLoading>>} */
  const loaded = new Map();
  /** @type {ReturnType<typeof startLoading>} */
  let state = {};
  /** While a tool is set, it gets the taps and drags. @type {Gestures | undefined} */
  let tool;

  const shape = () => state.size ?? (state.image && naturalSize(state.image));
  const scale = () => sheet.getBoundingClientRect().width / (state.size?.width ?? Infinity);

  /** @param {Size} [frame] The size to lay out for, if it is shared with another picture. */
  function draw(frame) {
    const size = shape();
    // The layer does not wait for the image, so that marks can be added and moved at once.
    arrange(sheet, size && !state.notice ? [...(state.image ? [state.image] : []), layer] : []);
    arrange(status, state.isFull ? [] : [state.notice ?? loading]);
    if (!size) return;
    sheet.style.aspectRatio = `${size.width} / ${size.height}`;
    zoom.layOut(frame ?? size);
    sheet.classList.toggle("pl-crisp", Boolean(state.isFull) && scale() >= CRISP_SCALE);
  }

  /** @param {Point} from @returns {import("./gestures.js").Drag} */
  function startSwipe(from) {
    const pan = zoom.startPan(from, true);
    let [across, isSideways] = [0, /** @type {boolean | undefined} */ (undefined)];
    const cancel = () => void (canvas.style.translate = "");
    return {
      move(to) {
        across = to.x - from.x;
        isSideways ??= Math.abs(across) > Math.abs(to.y - from.y);
        if (isSideways) canvas.style.translate = `${across}px`;
        else pan.move({ x: from.x, y: to.y });
      },
      end() {
        cancel();
        if (!isSideways) pan.end();
        else if (Math.abs(across) > SWIPE_PIXELS) onSwipe(-Math.sign(across));
      },
      cancel,
    };
  }

  watchGestures(box, {
    startDrag(from, press) {
      if (tool && press.button === 0) return tool.startDrag(from, press);
      const isFinger = press.pointerType !== "mouse";
      return isFinger && !zoom.canScrollAcross() ? startSwipe(from) : zoom.startPan(from, isFinger);
    },
    tap(at, press) {
      if (tool) tool.tap?.(at, press);
      else if (press.target instanceof Node && sheet.contains(press.target)) zoom.toggleZoom(at);
      else onTapBeside();
      // Not all phones count the taps of a double tap.
      if (!tool && press.pointerType === "touch") absorbSecondClick();
    },
    pinch: zoom.zoomBy,
  });
  // The second half of a double click must not take the focus from where the tool has put it.
  box.onmousedown = (event) => void (tool && event.detail > 1 && event.preventDefault());
  /** Zoom, unless this turn of the wheel is one that scrolls. @param {WheelEvent} event */
  function zoomByWheel(event) {
    const { deltaX, deltaY } = event;
    const isZoomKey = event.ctrlKey || event.metaKey;
    if (!isZoomKey && (zoom.isLong() || event.shiftKey || Math.abs(deltaX) > Math.abs(deltaY))) {
      return; // The browser scrolls.
    }
    event.preventDefault();
    // A pinch on a trackpad arrives as small steps with Ctrl.
    const amount = isZoomKey ? clamp(deltaY, -30, 30) * 0.01 : deltaY * 0.002;
    zoom.zoomBy(Math.exp(-amount), pointOf(event));
  }
  box.addEventListener("wheel", zoomByWheel, { passive: false });
  new ResizeObserver(onChange).observe(box, { box: "border-box" });

  return {
    element: element("div", "pl-pane", {}, box, status),
    layer,
    /** The overlay covers the area that the picture shares with another in a comparison. */
    overlay,
    zoom,
    draw,
    scale,
    shape,
    /** Return the size of the full image, once that is known. */
    size: () => state.size,
    fullImage: () => (state.isFull ? state.image : undefined),
    height: () => box.clientHeight,
    /**
     * Zoom or scroll for a wheel event on an element that covers the stage.
     * @param {WheelEvent} event
     */
    takeWheel(event) {
      zoomByWheel(event);
      if (event.defaultPrevented) return;
      event.preventDefault();
      if (event.shiftKey) zoom.scrollBy(event.deltaX || event.deltaY, 0);
      else zoom.scrollBy(event.deltaX, event.deltaY);
    },
    /**
     * Switch to a picture. Call `draw` afterwards.
     * @param {Picture} picture @param {string} name
     */
    show(picture, name) {
      state = loaded.get(picture) ?? startLoading(picture, name, t, onChange);
      loaded.delete(picture);
      loaded.set(picture, state);
      if (loaded.size > LOADED_PICTURES) loaded.delete([...loaded.keys()][0]);
      fill(layer);
    },
    /** @param {Gestures} [next] */
    useTool(next) {
      tool = next;
    },
  };
}
