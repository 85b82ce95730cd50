/** The `picledger` row: the two tools, and where dsh has a web server, their routes. */

import { Origin } from "./origin.js";
import { registerRoutes } from "./routes.js";
import { connect } from "./service.js";
import { askUserChoice, showImages } from "./tools.js";

export const inject = ["tools"];

/** @param {any} ctx */
export function apply(ctx) {
  // Now, so that the images in old messages load after a reboot.
  connect().catch((error) => ctx.logger.warn(error.message));
  const origin = new Origin();
  ctx.effect(() => ctx.tools.register(showImages(ctx, origin)));
  ctx.effect(() => ctx.tools.register(askUserChoice(ctx, origin)));
  ctx.inject(["webServer"], (/** @type {any} */ web) => registerRoutes(web, origin));
}
