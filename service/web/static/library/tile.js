/** A tile shows one image in the library, with the buttons that act on it. */

import { askToRemove, fileName, pin, titleOf } from "./actions.js";
import { imageUrl } from "./api.js";
import { guarded, toast } from "./controls.js";
import { copyToClipboard, showTextToCopy } from "./dialogs.js";
import { element, icon, iconButton } from "../common/dom.js";
import { moment, size } from "./format.js";
import { words } from "./library-strings.js";
import { showMatches } from "./matches.js";
import { t } from "../common/page.js";
import { thumbnail } from "../common/pictures.js";
import { clamp } from "../common/sizes.js";

/** @import { Listed } from "./feed.js" */

/** A tile's aspect ratio stays within these bounds. An image beyond them is cropped. */
const [TALLEST, WIDEST] = [0.75, 2.2];
/** An image this small is not made to fill its tile. */
const SMALL_PIXELS = 160;

/** @param {Listed} image @returns {import("../inbox/draft.js").StoredPicture} */
export function pictureOf(image) {
  const title = titleOf(image);
  const name = image.caption && image.name;
  const facts = [
    name,
    `${image.width} × ${image.height}`,
    size(image.bytes),
    moment(image.createdAt),
  ];
  const description = facts.filter(Boolean).join(" · ");
  const { id, url: link, sessionId, client, width, height } = image;
  const stored = link ? { id, link, sessionId, client } : { id };
  return { url: imageUrl(id), title, description, width, height, stored };
}

/** @param {string} url */
async function copyLink(url) {
  if (await copyToClipboard(url)) toast(words.linkCopied);
  else showTextToCopy(words.link, words.linkDetail, url);
}

/**
 * @param {Listed} image
 * @param {(event: MouseEvent) => void} open
 * @param {() => void} mark
 * @param {(event: MouseEvent) => void} select
 * @param {() => Promise<void>} onChanged
 */
export function createTile(image, open, mark, select, onChanged) {
  const { url, showId, width, height } = image;
  const picture = pictureOf(image);
  const togglePin = guarded(() => pin([image], !image.pinned).then(onChanged));
  const pinning = iconButton("pin", words.pin, togglePin);
  const ariaLabel = words.selectOne(picture.title);
  const box = element("input", "", { type: "checkbox", ariaLabel, onclick: select });
  const download = element(
    "a",
    "pl-round",
    {
      href: picture.url,
      download: fileName(image),
      ariaLabel: words.download,
      title: words.download,
    },
    icon("download"),
  );
  const opener = element(
    "button",
    Math.max(width, height) < SMALL_PIXELS ? "open small" : "open",
    { type: "button", ariaLabel: t.enlarge(picture.title), onclick: open },
    thumbnail(picture, t),
  );
  const caption = element("figcaption", "", { title: picture.title });
  const reasons = element("div", "reasons");
  const expiry = element("p", "expiry");
  const node = element(
    "figure",
    "tile",
    {},
    opener,
    element("label", "tick", {}, box),
    element(
      "div",
      "actions",
      {},
      iconButton("mark", t.mark, mark),
      url && iconButton("link", words.copyLink, () => copyLink(url)),
      download,
      iconButton("remove", words.delete, () => askToRemove([image], onChanged)),
      showId && pinning,
    ),
    expiry,
    reasons,
    caption,
  );
  node.style.setProperty("--ratio", `${clamp(width / height, TALLEST, WIDEST)}`);

  /** @param {Listed} current */
  function update(current) {
    image = current;
    showMatches(caption, reasons, picture.title, image.matched ?? []);
    pinning.ariaPressed = String(Boolean(image.pinned));
    expiry.textContent = image.expiresAt ? words.expires(moment(image.expiresAt)) : "";
  }
  return { node, opener, box, update };
}
