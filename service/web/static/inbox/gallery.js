/** This module lets a show's owner mark images on its gallery page. */

import { get, asApiError } from "../library/api.js";
import { createPageComposer } from "./page-composer.js";

/**
 * Create the composer for the show's owner. Return undefined for anybody else, who may only look.
 * @param {(import("../common/pictures.js").Picture & {id: string})[]} pictures
 */
export async function createOwnerComposer(pictures) {
  const showId = location.pathname.split("/").findLast(Boolean);
  try {
    const [me, origin] = await Promise.all([get("api/me"), get(`api/inbox/shows/${showId}`)]);
    const composer = createPageComposer(me.name);
    const markable = pictures.map((picture) => {
      // The draft is also shown on pages at other addresses.
      const link = new URL(picture.url, location.href).href;
      return { ...picture, url: link, stored: { id: picture.id, link, ...origin } };
    });
    return { node: composer.node, open: composer.open.bind(null, markable) };
  } catch (error) {
    asApiError(error);
  }
}
