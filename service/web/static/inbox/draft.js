/**
 * This module keeps what a person is about to send to the inbox. All their tabs share one draft, so
 * they can mark in a gallery and paste in the library, and what one tab sends leaves the others.
 */

import { randomHex } from "../common/random.js";
import { dataUriOf } from "../picker/attachments.js";
import {
  findSharedDraft,
  readFile,
  removeFile,
  saveDraft,
  saveFile,
  serialised,
} from "../picker/drafts.js";

/**
 * @typedef {object} Stored This identifies an image that the server has.
 * @property {string} id
 * @property {string} [link] The image's link in a show, if it is shown.
 * @property {string | null} [sessionId] The session that showed it.
 * @property {string} [client] The program that runs that session.
 */

/** @typedef {import("../common/pictures.js").Picture & {stored: Stored}} StoredPicture */

/**
 * This is an image with its marks. A stored image has `picture`, and a person's own file has a data
 * URI in `data`.
 * @typedef {import("../picker/answer.js").Feedback & {
 *   ref: string,
 *   picture?: StoredPicture,
 *   data?: string,
 * }} DraftImage
 */

/**
 * @typedef {object} Content
 * @property {DraftImage[]} images
 * @property {string} note
 * @property {string} key An idempotency key. The server takes the same key and content only once.
 * @property {string} [to] The session that the person chose, or "" for any.
 * @property {{id: string, isRead?: boolean, isPosted?: boolean}} [receipt] The item that was last
 *   sent.
 * @property {boolean} [isOutdated] Whether a later version was too large for the storage.
 * @property {number} [savedAt]
 */

/** The draft fires `replace` when its content changes other than by an edit in this tab. */
export class InboxDraft extends EventTarget {
  /** @type {Content} */
  content = { images: [], note: "", key: randomHex() };
  /**
   * An open viewer holds these objects, so they are updated in place.
   * @type {Map<string, DraftImage>}
   */
  #images = new Map();
  #name;
  /** Reads and writes of files are chained on this promise. @type {Promise<unknown>} */
  files = Promise.resolve();

  /**
   * @param {string} name
   * @param {AbortSignal} [signal] Aborting it stops the draft from following other tabs.
   */
  constructor(name, signal) {
    super();
    this.#name = name;
    this.#load();
    if (this.content.receipt?.isRead) delete this.content.receipt;
    // A tab that was frozen has missed the storage events.
    for (const type of ["storage", "pageshow", "focus"]) {
      addEventListener(type, () => this.#load(), { signal });
    }
  }

  #load() {
    const kept = /** @type {Content | undefined} */ (findSharedDraft(this.#name));
    if (!kept?.savedAt || kept.savedAt <= (this.content.savedAt ?? 0)) return;
    const copy = structuredClone(kept);
    for (const image of this.content.images) image.marks = [];
    const images = copy.images.map((image) => this.#remember(image));
    this.content = { ...copy, images };
    this.dispatchEvent(new Event("replace"));
    for (const image of images.filter(({ picture, data }) => !picture && !data)) {
      this.files = this.files.then(async () => {
        image.data ??= await readFile(this.#name, image.ref);
        this.dispatchEvent(new Event("replace"));
      });
    }
  }

  /** @param {DraftImage} image */
  #remember(image) {
    const known = Object.assign(this.#images.get(image.ref) ?? image, image);
    this.#images.set(image.ref, known);
    return known;
  }

  /** Save the draft, and return false if it is too large to be kept through a reload. */
  save() {
    return saveDraft(this.#name, this.content);
  }

  /**
   * Return the object that holds a stored picture's marks. It need not be in the draft yet.
   * @param {StoredPicture} picture
   */
  imageOf(picture) {
    const { id, link } = picture.stored;
    // The library and a gallery may give one link with different hosts.
    const ref = link?.split("/show/").at(-1) ?? id;
    return (
      this.#images.get(ref) ?? this.#remember({ ref, label: picture.title, marks: [], picture })
    );
  }

  /** @param {DraftImage} image */
  add(image) {
    if (!this.content.images.includes(image)) this.content.images.push(this.#remember(image));
  }

  /**
   * Add a file, unless the draft has the same image, and return whether it could be read. The file
   * is stored before the draft names it, so that no other tab finds it missing.
   * @param {File} file
   */
  async addFile(file) {
    const [ref, data] = [randomHex(), await dataUriOf(file)];
    if (!data) return false;
    if (this.content.images.some((image) => image.data === data)) return true;
    await saveFile(this.#name, ref, data);
    this.add({ ref, label: file.name, marks: [], data });
    return true;
  }

  /** @param {DraftImage[]} images */
  remove(images) {
    this.content.images = this.content.images.filter((image) => !images.includes(image));
    for (const image of images) {
      image.marks = [];
      if (image.picture) continue;
      this.#images.delete(image.ref);
      removeFile(this.#name, image.ref);
    }
  }

  isEmpty() {
    return this.content.images.length === 0 && !this.content.note;
  }

  /** Empty the draft, and save that so that it replaces the copy in every other tab. */
  discard() {
    this.remove(this.content.images);
    Object.assign(this.content, { note: "", to: undefined, receipt: undefined });
    this.save();
  }

  /** Return the stored image whose session gets the item, unless the person chooses another. */
  origin() {
    return this.content.images.find(
      ({ marks, picture }) => marks.length && picture?.stored.sessionId,
    )?.picture?.stored;
  }

  /** Build the body for `POST /api/inbox`. */
  request() {
    const { images, note, key, to } = this.content;
    return {
      images: images.map(({ picture, data, label, marks }) => ({
        ...(picture
          ? { image: { id: picture.stored.link ?? picture.stored.id } }
          : { image: { data }, name: label }),
        marks: marks.map((mark) => ({ ...mark, comment: mark.comment.trim() })),
      })),
      note: note.trim(),
      key,
      ...(to !== undefined && (to ? { sessionId: to } : { anySession: true })),
    };
  }

  /**
   * Send the draft, and remove what was sent. Anything that changes meanwhile, here or in another
   * tab, stays for the next item.
   * @param {(request: object) => Promise<{id: string}>} post
   */
  async send(post) {
    const [images, note] = [this.content.images.map(serialised), this.content.note];
    const { id } = await post(this.request());
    this.#load();
    this.remove(this.content.images.filter((image) => images.includes(serialised(image))));
    if (this.content.note === note) this.content.note = "";
    if (this.content.images.length === 0) delete this.content.to;
    Object.assign(this.content, { key: randomHex(), receipt: { id } });
    this.save();
    this.dispatchEvent(new Event("replace"));
    return id;
  }
}
