/** This module pins, downloads and deletes the library's images, one or many at a time. */

import { ApiError, imageUrl, asApiError, secretHeader, send } from "./api.js";
import { hint, toast } from "./controls.js";
import { confirm } from "./dialogs.js";
import { element } from "../common/dom.js";
import { size } from "./format.js";
import { words } from "./library-strings.js";
import { t } from "../common/page.js";
import { thumbnail } from "../common/pictures.js";
import { LARGEST_ARCHIVE_BYTES, zip } from "./zip.js";

/** @import { Listed } from "./feed.js" */

const STEM_CHARACTERS = 60;

/** @param {Listed} image */
export function titleOf(image) {
  return image.caption || image.name || words.untitled[image.source];
}

/** @param {Listed[]} images */
export function bytesOf(images) {
  return images.reduce((sum, image) => sum + image.bytes, 0);
}

/**
 * Return a safe file name, with the extension of the stored type, which differs for HEIC.
 * @param {Listed} image
 */
export function fileName({ name, caption, id, mediaType }) {
  const given = name?.replace(/\.\w{1,5}$/, "") || caption || "";
  const safe = given.replace(/[\p{Cc}\\/:*?"<>|]/gu, " ").replace(/^[\s.]+/, "");
  const stem = [...safe].slice(0, STEM_CHARACTERS).join("").trim() || id.slice(0, 12);
  return `${stem}.${mediaType.split("/")[1].replace("jpeg", "jpg")}`;
}

/** @param {Listed[]} images @param {boolean} pinned */
export async function pin(images, pinned) {
  const targets = [...new Set(images.map((image) => image.showId))];
  await send("POST", "api/pins", { targets, pinned });
  toast(pinned ? words.nowPinned : words.nowUnpinned);
}

/** Save one image as it is, and several as an archive. @param {Listed[]} images */
export async function download(images) {
  if (bytesOf(images) > LARGEST_ARCHIVE_BYTES) {
    return toast(words.tooMuchToDownload(size(LARGEST_ARCHIVE_BYTES)));
  }
  const files = [];
  const taken = new Set();
  for (const image of images) {
    toast(words.downloading(files.length + 1, images.length));
    let name = fileName(image);
    for (let copy = 2; taken.has(name.toLowerCase()); copy++) {
      name = fileName(image).replace(/(?=\.\w+$)/, ` (${copy})`);
    }
    taken.add(name.toLowerCase());
    const properties = { type: image.mediaType, lastModified: Date.parse(image.createdAt) };
    files.push(new File([await read(image)], name, properties));
  }
  const file = files.length > 1 ? new File([await zip(files)], "picledger-images.zip") : files[0];
  const href = URL.createObjectURL(file);
  element("a", "", { href, download: file.name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
  toast(words.downloaded(file.name));
}

/** @param {Listed} image */
async function read(image) {
  const blob = await fetch(imageUrl(image.id), { headers: secretHeader() })
    .then((response) => (response.ok ? response.blob() : null))
    .catch(() => null);
  if (!blob) throw new ApiError(0, words.notDownloaded(titleOf(image)));
  return blob;
}

/**
 * Ask for confirmation with a thumbnail of each image, and then delete exactly those.
 * @param {Listed[]} images
 * @param {() => Promise<void>} onChanged
 */
export function askToRemove(images, onChanged) {
  const isOne = images.length === 1;
  const pictures = images.map((image) => {
    const title = titleOf(image);
    const frame = thumbnail({ url: imageUrl(image.id), title }, t, isOne ? "" : title);
    return Object.assign(frame, { title });
  });
  const pinned = images.filter((image) => image.pinned).length;
  const content = isOne
    ? [
        element("div", "deleting", {}, ...pictures, element("p", "", {}, titleOf(images[0]))),
        hint(words.deleteDetail[images[0].source] + (pinned ? words.deletePinned : "")),
      ]
    : [
        element("div", "deleting many", { tabIndex: 0 }, ...pictures),
        pinned > 0 && element("p", "error", {}, words.somePinned(pinned)),
        hint(images[0].url ? words.deleteShown : words.deleteOthers),
      ];
  const title = isOne ? words.deleteTitle : words.deleteMany(images.length, size(bytesOf(images)));
  confirm({ title, verb: words.delete, danger: true, content }, () => remove(images), onChanged);
}

/**
 * Delete images. They come from one tab, so either all or none of them have a link.
 * @param {Listed[]} images
 */
async function remove(images) {
  const targets = images.map(({ id, url }) => url ?? id);
  try {
    await send("POST", "api/remove", { targets, scope: images[0].url ? "named" : "proxied" });
  } catch (error) {
    if (asApiError(error).status !== 404) throw error;
    // One image was gone already, so the server removed none. Try each half separately.
    if (images.length === 1) return;
    await remove(images.slice(0, images.length >> 1));
    await remove(images.slice(images.length >> 1));
  }
}
