/** This module tracks where the person's browser reaches dsh, since links must start with that. */

export const IMAGES = "/dsh-plugin-image-tools";

const SAFE_BASE = /^https?:\/\/(?:[\w.-]+|\[[\da-f:.]+\])(?::\d+)?(?:\/[\w.~%@+-]+)*$/;

export class Origin {
  /** @type {{protocol?: string, host: string, port: number} | undefined} */
  server;
  /** @type {string | undefined} */
  #seen;

  /**
   * Learn the base URL from a logged-in request. Our page states it in a header. For other requests
   * it is inferred, and never overrules what the page stated for the same host.
   * @param {import("node:http").IncomingHttpHeaders} headers
   */
  note(headers) {
    const first = (/** @type {string} */ name) =>
      String(headers[name] ?? "")
        .split(",")[0]
        .trim();
    const scheme = first("x-forwarded-proto") || this.#scheme();
    const host = first("x-forwarded-host") || first("host");
    const stated = first("x-picledger-base");
    const url = URL.parse(stated || `${scheme}://${host}/${first("x-forwarded-prefix")}`);
    if (!url || (!stated && URL.parse(this.#seen ?? "")?.host === url.host)) return;
    const base = url.origin + url.pathname.replace(/\/+/g, "/").replace(/\/$/, "");
    if (SAFE_BASE.test(base)) this.#seen = base;
  }

  /**
   * Rewrite a link of the service so that it goes through dsh. In headless dsh it stays unchanged.
   * @param {string} link The link to a shown image or to an option's image.
   */
  translate(link) {
    if (!this.server) return link;
    const [route, id, index] = link.split("/").slice(-3);
    const base = this.#seen ?? this.#own(this.server);
    return `${base}${IMAGES}${route === "show" ? "/show" : ""}/${id}/${index}`;
  }

  /** @param {{host: string, port: number}} server */
  #own({ host, port }) {
    const reachable = ["0.0.0.0", "::"].includes(host) ? "127.0.0.1" : host;
    return `${this.#scheme()}://${reachable.includes(":") ? `[${reachable}]` : reachable}:${port}`;
  }

  #scheme() {
    return this.server?.protocol === "https:" ? "https" : "http";
  }
}
