/** The one viewer: for the gallery, the picker, and images in a host's messages. */

import { element, fill, icon, iconButton } from "./dom.js";
import { load, loadWithRetries } from "./pictures.js";
import { zoomable } from "./zoom.js";

const ZOOM_STEP = 1.5;
const PAN_PIXELS = 80;

/**
 * @typedef {object} Action A button that acts on the picture in view, and closes the viewer.
 * @property {(index: number) => string} label
 * @property {(index: number) => void} run
 */

/**
 * Open a modal viewer. When it closes, focus goes back to where it was.
 * @param {import("./pictures.js").Picture[]} pictures
 * @param {number} index
 * @param {import("./strings.js").Strings} t
 * @param {Action} [action]
 */
export function openViewer(pictures, index, t, action) {
  const image = element("img", "", { draggable: false });
  const stage = element("div", "pl-stage");
  const counter = element("span", "pl-counter");
  const caption = element("div", "pl-caption", { ariaLive: "polite" });
  const linkTo = { target: "_blank", rel: "noreferrer", ariaLabel: t.original, title: t.original };
  const original = element("a", "pl-round", linkTo, icon("original"));
  const act = element("button", "pl-button pl-primary", { type: "button" });
  const dialog = element("dialog", "pl-viewer", { ariaLabel: t.viewer, lang: t.language });
  const view = zoomable(stage, image, () => dialog.close());
  const several = pictures.length > 1;
  const close = iconButton("close", t.close, () => dialog.close());

  /** @param {number} wanted Wraps around at both ends. */
  function show(wanted) {
    index = (wanted + pictures.length) % pictures.length;
    const picture = pictures[index];
    const isCurrent = () => pictures[index] === picture;
    view.reset();
    // The thumbnail is at hand already, and stands in until the full image has arrived.
    const [small, full] = [element("img", ""), element("img", "")];
    load(small, picture, "thumb").then(
      () => isCurrent() && !full.naturalWidth && (image.src = small.src),
      () => {},
    );
    loadWithRetries(full, picture, "full", (notice) => isCurrent() && fill(stage, notice), t).then(
      () => {
        if (isCurrent()) fill(stage, Object.assign(image, { src: full.src }));
      },
    );
    image.alt = picture.title || t.image(index + 1);
    original.href = picture.url;
    fill(stage, image);
    fill(counter, several && `${index + 1} / ${pictures.length}`);
    fill(
      caption,
      picture.title && element("strong", "", {}, picture.title),
      picture.description && element("span", "", {}, picture.description),
    );
    fill(act, action?.label(index));
  }

  /** @param {number} across @param {number} down */
  function arrow(across, down) {
    if (view.isZoomed()) view.pan(-across * PAN_PIXELS, -down * PAN_PIXELS);
    else if (across) show(index + across);
  }

  /** @type {Record<string, (() => void) | undefined>} */
  const keys = {
    ArrowLeft: () => arrow(-1, 0),
    ArrowRight: () => arrow(1, 0),
    ArrowUp: () => arrow(0, -1),
    ArrowDown: () => arrow(0, 1),
    "+": () => view.zoom(ZOOM_STEP),
    "=": () => view.zoom(ZOOM_STEP),
    "-": () => view.zoom(1 / ZOOM_STEP),
    0: view.reset,
  };
  dialog.onkeydown = (event) => {
    event.stopPropagation(); // a host may have its own use for Escape
    const handle = keys[event.key];
    if (!handle || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    handle();
  };
  dialog.onclick = (event) => {
    const isBar = event.target instanceof Element && event.target.matches(".pl-bar");
    if (isBar || event.target === dialog) dialog.close();
  };
  dialog.onclose = () => dialog.remove();
  act.onclick = () => {
    dialog.close();
    action?.run(index);
  };

  fill(
    dialog,
    element(
      "div",
      "pl-bar",
      {},
      counter,
      iconButton("zoomOut", t.zoomOut, () => view.zoom(1 / ZOOM_STEP)),
      iconButton("zoomIn", t.zoomIn, () => view.zoom(ZOOM_STEP)),
      original,
      close,
    ),
    stage,
    several && iconButton("previous", t.previous, () => show(index - 1)),
    several && iconButton("next", t.next, () => show(index + 1)),
    element("div", "pl-bar pl-bottom", {}, caption, action && act),
  );
  document.body.append(dialog);
  show(index);
  close.autofocus = true;
  dialog.showModal();
}

/** Close the viewer, if it is open. */
export function closeViewer() {
  for (const dialog of document.querySelectorAll("dialog"))
    if (dialog.matches(".pl-viewer")) dialog.close();
}
