/** Where the person's browser reaches dsh, which is what links in replies must start with. */

export const IMAGES = "/dsh-plugin-image-tools";

const SAFE_BASE = /^https?:\/\/(?:[\w.-]+|\[[\da-f:.]+\])(?::\d+)?(?:\/[\w.~%@+-]+)*$/;

export class Origin {
  /** @type {{protocol?: string, host: string, port: number} | undefined} */
  server;
  /** @type {string | undefined} */
  #seen;

  /**
   * Learn from a logged-in request. The page states its base outright; for other requests it is
   * pieced together, and that does not overrule what the page said of the same host.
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
   * A link of the service's, as it is reached through dsh. Headless, it stays as it is.
   * @param {string} link To a shown image or an option's.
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
