/**
 * This is the plugin's `picledger` row. It registers the tools, and in the web profile the routes.
 */

import { askUserChoice } from "./ask.js";
import { Cards } from "./cards.js";
import { check } from "./health.js";
import { readInbox, withInboxNotice } from "./inbox.js";
import { OpenPicks } from "./open-picks.js";
import { Origin } from "./origin.js";
import { registerRoutes } from "./routes.js";
import { saveReceivedImages, showImages } from "./tools.js";

export const inject = ["tools", "profileContext"];

/** @param {any} ctx */
export function apply(ctx) {
  const warn = (/** @type {Error} */ error) => void ctx.logger.warn(error.message);
  const origin = new Origin();
  const cards = new Cards();
  const picks = new OpenPicks(ctx.profileContext.dir, warn);
  // This starts the service now, so that the images in old messages load after a reboot.
  check().then((fault) => fault && warn(fault));
  picks.closeAbandoned();
  for (const tool of [
    showImages(ctx, origin),
    askUserChoice(ctx, origin, picks, cards),
    saveReceivedImages(ctx),
    readInbox(ctx, origin),
  ]) {
    ctx.effect(() => ctx.tools.register(withInboxNotice(tool)));
  }
  ctx.inject(["webServer"], (/** @type {any} */ web) => registerRoutes(web, origin, cards));
}
