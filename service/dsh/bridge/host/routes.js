/**
 * These routes are on dsh's own port. dsh's login does not cover them, so each checks it itself.
 */

import { readFile } from "node:fs/promises";
import { Readable } from "node:stream";
import { json } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";

import { Fault, Refusal } from "./errors.js";
import { check, currentFault, limited, monitored } from "./health.js";
import { IMAGES } from "./origin.js";
import { api, request } from "./service.js";

/** @import { IncomingMessage, ServerResponse } from "node:http" */

/**
 * @typedef {object} Exchange
 * @property {string[]} groups What the route's pattern captured.
 * @property {URLSearchParams} query
 * @property {IncomingMessage} req
 * @property {ServerResponse} res
 * @property {AbortSignal} signal Aborts when the browser leaves.
 *
 * @typedef {object} Route
 * @property {RegExp} path
 * @property {(exchange: Exchange) => Promise<unknown>} serve Writes the response, or returns JSON
 *   to send.
 * @property {string[]} [methods]
 * @property {boolean} [isPublic] Whether it needs no login. Such a route only reads, and serves
 *   only our scripts or what a secret link opens.
 */

const BRIDGE = "/picledger-bridge";
const READ = ["GET", "HEAD"];
const ASKED = ["range", "if-range", "if-none-match"];
const ANSWERED = [
  ...["content-type", "content-length", "content-range", "accept-ranges", "etag", "cache-control"],
  ...["content-security-policy", "x-content-type-options", "content-disposition"],
];

/**
 * @param {any} ctx
 * @param {import("./origin.js").Origin} origin
 * @param {import("./cards.js").Cards} cards
 */
export function registerRoutes(ctx, origin, cards) {
  origin.server = ctx.webServer;
  /** @param {Exchange} exchange */
  async function submit({ groups: [key], req }) {
    const body = await json(req).catch(() => null);
    if (!body) throw new Refusal(400, { detail: "the body is not JSON" });
    await cards.submit(key, body);
  }
  let isAwaitingCheck = false;
  /**
   * Check picledger. That may take long, so one request waits and the others get the known state.
   */
  async function checkNow() {
    if (!isAwaitingCheck) {
      isAwaitingCheck = true;
      await check();
      isAwaitingCheck = false;
    }
    return { fault: currentFault() };
  }
  /** @type {Record<string, Route[]>} */
  const table = {
    [IMAGES]: [{ path: /^\/(show\/)?([\w-]{22}\/\d{1,4})$/, serve: forwardImage, isPublic: true }],
    [BRIDGE]: [
      {
        path: /^\/((?:web\/static(?:\/[a-z-]+)?|dsh\/bridge\/page)\/[a-z-]+\.(js|css))$/,
        serve: sendPart,
        isPublic: true,
      },
      { path: /^\/show\/([\w-]{22})$/, serve: describeShow, isPublic: true },
      { path: /^\/status$/, serve: async () => ({ fault: currentFault() }) },
      { path: /^\/check$/, serve: checkNow, methods: ["POST"] },
      { path: /^\/answer\/([\w-]{22})$/, serve: submit, methods: ["POST"] },
      {
        path: /^\/touch\/([\w-]{22})$/,
        serve: ({ groups: [key], signal }) => limited(signal, (signal) => cards.touch(key, signal)),
        methods: ["POST"],
      },
      { path: /^\/recorded\/([\w-]{22})$/, serve: ({ groups: [key] }) => cards.recorded(key) },
    ],
  };
  for (const [prefix, routes] of Object.entries(table)) {
    /** @param {IncomingMessage} req @param {ServerResponse} res */
    function handler(req, res) {
      // This also refuses a request that another site's page makes.
      const connection = ctx.get("connection");
      const rejection = connection ? connection.requestRejection(req) : 401;
      if (!rejection) origin.note(req.headers);
      return dispatch(prefix, routes, rejection, req, res);
    }
    ctx.effect(() => ctx.webServer.register({ kind: "prefix", path: prefix, handler }));
  }
}

/**
 * @param {string} prefix
 * @param {Route[]} routes
 * @param {number | undefined} rejection The status with which dsh's login refuses the request.
 * @param {IncomingMessage} req
 * @param {ServerResponse} res
 */
async function dispatch(prefix, routes, rejection, req, res) {
  const { pathname, searchParams: query } = new URL(req.url ?? "", "http://dsh");
  const below = pathname.slice(prefix.length);
  const route = routes.find(({ path }) => path.test(below));
  if (!route) return void res.writeHead(404).end();
  const { path, serve, isPublic, methods = READ } = route;
  if (!methods.includes(req.method ?? "")) {
    return void res.writeHead(405, { Allow: methods.join(", ") }).end();
  }
  if (rejection && !isPublic) return void res.writeHead(rejection).end();

  res.setHeader("Cache-Control", "no-store");
  const left = new AbortController();
  res.once("close", () => left.abort());
  const [, ...groups] = path.exec(below) ?? [];
  const [status, body] = await serve({ groups, query, req, res, signal: left.signal }).then(
    (value) => /** @type {const} */ ([200, value ?? {}]),
    (error) => describeError(error, !rejection),
  );
  if (res.headersSent) return;
  res.writeHead(status, { "Content-Type": "application/json" }).end(JSON.stringify(body));
}

/**
 * @param {unknown} error
 * @param {boolean} isLoggedIn Whether the caller may see a fault, which can name paths.
 * @returns {[number, object]}
 */
function describeError(error, isLoggedIn) {
  if (error instanceof Refusal) return [error.status, error.problem];
  return [503, isLoggedIn && error instanceof Fault ? { fault: error } : {}];
}

/** @param {Exchange} exchange */
async function forwardImage({ groups: [shown, place], query, req, res, signal }) {
  const size = query.get("size") === "thumb" ? "?size=thumb" : "";
  const path = `/${shown ? "show" : "pick"}/${place}${size}`;
  const headers = pick(ASKED, (name) => req.headers[name]);
  const response = await limited(signal, (signal) =>
    request(path, { method: req.method, headers, signal, isPublic: true }),
  );
  res.writeHead(
    response.status,
    pick(ANSWERED, (name) => response.headers.get(name)),
  );
  if (!response.body) return void res.end();
  // The body is outside the limit, or a slow download would keep other images from loading.
  const body = Readable.fromWeb(/** @type {any} */ (response.body));
  await monitored(signal, (signal) => pipeline(body, res, { signal })).catch(() => {});
}

/**
 * Return a show's sizes and exact captions, which its markdown cannot carry.
 * @param {Exchange} exchange
 */
async function describeShow({ groups: [id], res, signal }) {
  const options = { isPublic: true, headers: { Accept: "application/json" } };
  const { images } = await limited(signal, (signal) => api(`/show/${id}`, { ...options, signal }));
  // The browser caches this as long as the images.
  res.setHeader("Cache-Control", "private, max-age=86400");
  return Object.fromEntries(
    images.map((/** @type {any} */ { url, caption, width, height }) => [
      url.split("/").at(-1),
      { caption, width, height },
    ]),
  );
}

/** Serve one of the plugin's scripts or style sheets. @param {Exchange} exchange */
async function sendPart({ groups: [path, kind], res }) {
  const file = await readFile(new URL(`../../../${path}`, import.meta.url)).catch(() => null);
  if (!file) return void res.writeHead(404).end();
  const type = kind === "js" ? "text/javascript" : "text/css";
  res.writeHead(200, { "Content-Type": `${type}; charset=utf-8`, "Cache-Control": "no-cache" });
  res.end(file);
}

/** @param {string[]} names @param {(name: string) => unknown} read */
function pick(names, read) {
  return Object.fromEntries(names.filter(read).map((name) => [name, String(read(name))]));
}
