/** This script runs the view in an MCP host's chat: a show's gallery, or a question's picker. */

import { connect, hostState, onNotification, request } from "./connection.js";
import { applyAppearance, fitFrame } from "./frame.js";
import { createShow } from "./gallery.js";
import { displayPick } from "./pick.js";
import { CallFailed, contentOf, readImage, readRecord } from "./service.js";
import { useHostStorage } from "./storage.js";
import { viewWords } from "./strings.js";
import { element, fill, textButton } from "../common/dom.js";
import { configureHost } from "../common/host.js";
import { createNotice } from "../picker/outcome.js";
import { stringsFor } from "../common/strings.js";
import { closeViewer } from "../viewer/viewer-dialog.js";

/** @typedef {{url: string, caption: string, name?: string, bytes: number}} Shown */

const [FIRST_RETRY_MS, SLOWEST_RETRY_MS] = [1000, 30_000];
const LONGEST_NAME = 100;
/**
 * A show's only image fills the frame, so up to this size it is loaded instead of its thumbnail.
 */
const SMALL_FILE_BYTES = 1_000_000;

const main = document.getElementsByTagName("main")[0];
/** This is the result of the tool call that the view belongs to. @type {object | undefined} */
let toolResult;
let language = "";
let drawing = new AbortController();
/** @type {Shown[]} */
let shown = [];

function strings() {
  const t = stringsFor([hostState.context.locale ?? "", ...navigator.languages]);
  return { t, words: viewWords(t.language) };
}

/** @param {string} url */
const openLink = (url) => request("ui/open-link", { url });

/** @param {string} text @param {string} [url] A page of ours that shows the same thing. */
function note(text, url) {
  const canOpen = url && hostState.capabilities.openLinks;
  const way = canOpen
    ? textButton(strings().words.openInBrowser, () => openLink(url).catch(() => {}))
    : url;
  return element("p", "app-note", { role: "status" }, text, way && " ", way);
}

/**
 * Have the host save an image, since a frame may not. If it cannot, open the image in a browser.
 * @param {import("../common/pictures.js").Picture} picture
 */
async function download({ url, title }) {
  if (!hostState.capabilities.downloadFile) return openLink(url);
  const { base64, mediaType } = await readImage(url, "full");
  const name =
    shown.find((image) => image.url === url)?.name?.replace(/\.\w+$/, "") ??
    title.replace(/\.(png|jpe?g|gif|webp)$/i, "");
  const characters = name.match(/[^\p{C}/\\:*?"<>|]/gu) ?? [];
  const stem = characters.slice(0, LONGEST_NAME).join("").trim() || "image";
  const uri = `file:///${encodeURIComponent(stem)}.${mediaType.split("/")[1]}`;
  const resource = { uri, mimeType: mediaType, blob: base64 };
  return request("ui/download-file", { contents: [{ type: "resource", resource }] });
}

/** Fetch the show or pick, and draw it. The call's result may be stale, so only its id is used. */
async function draw() {
  drawing.abort();
  const { signal } = (drawing = new AbortController());
  const { t, words } = strings();
  /** @param {HTMLElement} content */
  const display = (content) => signal.aborted || fill(main, content);
  closeViewer();
  display(note(words.loading));
  if (!toolResult) return;
  let called;
  for (let delay = FIRST_RETRY_MS; !signal.aborted; delay = Math.min(2 * delay, SLOWEST_RETRY_MS)) {
    try {
      called = contentOf(toolResult);
      if (!called.status) {
        const show = await readRecord("show", called.id);
        shown = show.images;
        return display(createShow(show, t, signal));
      }
      const pick = await readRecord("pick", called.id);
      const elsewhere = note("", pick.url);
      return displayPick(pick, t, display, signal, () => main.append(elsewhere));
    } catch (error) {
      if (!(error instanceof CallFailed)) throw error;
      if (!called || error.field) return display(note(error.message));
      if (error.code === "not_found") return display(createNotice("missing", t, "h1"));
      display(note(words.unreachable, called.url));
      await new Promise((resolve) => setTimeout(resolve, delay));
    }
  }
}

configureHost({
  async imageSource(url, size) {
    const isAloneAndSmall = shown.length === 1 && shown[0].bytes <= SMALL_FILE_BYTES;
    const { base64, mediaType } = await readImage(url, isAloneAndSmall ? "full" : size);
    return `data:${mediaType};base64,${base64}`;
  },
  download,
  usesHistory: false,
});
onNotification("tool-result", (result) => {
  toolResult = result;
  draw();
});
onNotification("tool-cancelled", () => toolResult || fill(main, note(strings().words.stopped)));
connect(() => {
  applyAppearance();
  if (language === strings().t.language) return;
  language = document.documentElement.lang = strings().t.language;
  draw();
}).then(() => {
  useHostStorage();
  fitFrame();
});
