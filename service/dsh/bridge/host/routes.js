/** Routes on dsh's own port. They lie outside dsh's login, so they open only what a link does. */

import { readFile } from "node:fs/promises";
import { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";

import { IMAGES } from "./origin.js";
import { request } from "./service.js";

/** @import { IncomingMessage, ServerResponse } from "node:http" */

const PARTS = "/picledger-bridge";
const IMAGE_PATH = /^\/(show\/)?([\w-]{22}\/\d{1,4})$/;
const PART_PATH = /^\/(?:web\/static|dsh\/bridge\/page)\/[a-z-]+\.(js|css)$/;
const ASKED = ["range", "if-range", "if-none-match"];
const ANSWERED = [
  ...["content-type", "content-length", "content-range", "accept-ranges", "etag", "cache-control"],
  ...["content-security-policy", "x-content-type-options", "content-disposition"],
];

/** @param {any} ctx @param {import("./origin.js").Origin} origin */
export function registerRoutes(ctx, origin) {
  origin.server = ctx.webServer;
  for (const [path, serve] of Object.entries({ [IMAGES]: forwardImage, [PARTS]: sendPart })) {
    /** @param {IncomingMessage} req @param {ServerResponse} res */
    async function handler(req, res) {
      if (req.method !== "GET" && req.method !== "HEAD") {
        return void res.writeHead(405, { Allow: "GET, HEAD" }).end();
      }
      const connection = ctx.get("connection");
      if (connection && connection.requestRejection(req) === undefined) origin.note(req.headers);
      const url = new URL(req.url ?? "", "http://dsh");
      await serve(url.pathname.slice(path.length), url.searchParams, req, res);
    }
    ctx.effect(() => ctx.webServer.register({ kind: "prefix", path, handler }));
  }
}

/**
 * @callback Serve
 * @param {string} path Below the route's prefix.
 * @param {URLSearchParams} query
 * @param {IncomingMessage} req
 * @param {ServerResponse} res
 * @returns {Promise<void>}
 */

/** @type {Serve} */
async function forwardImage(path, query, req, res) {
  const [, shown, place] = IMAGE_PATH.exec(path) ?? [];
  if (!place) return void res.writeHead(404).end();
  const size = query.get("size") === "thumb" ? "?size=thumb" : "";
  const left = new AbortController();
  res.once("close", () => left.abort());
  const headers = pick(ASKED, (name) => req.headers[name]);
  const response = await request(`/${shown ? "show" : "pick"}/${place}${size}`, () => ({
    method: req.method,
    headers,
    signal: left.signal,
  })).catch(() => null);
  if (!response) return void res.writeHead(503, { "Cache-Control": "no-store" }).end();
  res.writeHead(
    response.status,
    pick(ANSWERED, (name) => response.headers.get(name)),
  );
  if (!response.body) return void res.end();
  await pipeline(Readable.fromWeb(/** @type {any} */ (response.body)), res).catch(() => {});
}

/**
 * The scripts and styles of the client half, from this package.
 * @type {Serve}
 */
async function sendPart(path, _query, _req, res) {
  if (path === "/here") return void res.writeHead(204, { "Cache-Control": "no-store" }).end();
  const kind = PART_PATH.exec(path)?.[1];
  const file =
    kind && (await readFile(new URL(`../../..${path}`, import.meta.url)).catch(() => ""));
  if (!file) return void res.writeHead(404).end();
  const type = kind === "js" ? "text/javascript" : "text/css";
  res.writeHead(200, { "Content-Type": `${type}; charset=utf-8`, "Cache-Control": "no-cache" });
  res.end(file);
}

/** @param {string[]} names @param {(name: string) => unknown} read */
function pick(names, read) {
  return Object.fromEntries(names.filter(read).map((name) => [name, String(read(name))]));
}
