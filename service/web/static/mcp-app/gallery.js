/** This module draws a show in the chat. Marks go to the inbox, and a message tells the model. */

import { element } from "../common/dom.js";
import { createComposer } from "../inbox/composer.js";
import { inboxWords } from "../inbox/strings.js";
import { createGallery } from "../viewer/gallery.js";
import { postMessage } from "./connection.js";
import { callTool } from "./service.js";

/**
 * @param {{id: string, images: {id: string, url: string, caption: string}[]}} show
 * @param {import("../common/strings.js").Strings} t
 * @param {AbortSignal} signal Abort it when other content replaces the show.
 */
export function createShow({ id, images }, t, signal) {
  const pictures = images.map((image) => ({
    ...image,
    title: image.caption,
    stored: { id: image.id, link: image.url },
  }));
  /** @type {import("../inbox/composer.js").Service} */
  const service = {
    send: (item) =>
      callTool("view_send", { item }).catch(({ code, message, field }) => {
        throw { userMessage: code ? message : inboxWords(t).unconfirmed, field };
      }),
    postToChat: (itemId) => postMessage(inboxWords(t).sentence(itemId)),
  };
  const composer = createComposer({ draftKey: `inbox:${id}`, service, t, signal });
  const gallery = createGallery(pictures, t, { open: composer.open.bind(null, pictures) });
  return element("div", "", {}, gallery, composer.node);
}
