/** This module tracks whether picledger works, so that the page can say why it does not. */

import { EventEmitter, once } from "node:events";

import { Fault, Refusal, unlessAborted } from "./errors.js";
import { api, connect } from "./service.js";

const SLOW_MS = 4000;
const START_MS = 30_000;
const ANSWER_MS = 10_000; // The service's own check of its store gives up sooner.
/** A browser opens six connections to dsh, which needs some of them itself. */
const MAX_IN_FLIGHT = 3;
/** If none of the requests in flight ends in this time, no other request waits for them. */
const STALLED_MS = 1500;

/** @type {Fault | undefined} */
let serviceFault;
/** @type {Fault | undefined} */
let onceFault;
/** @type {Promise<Fault | undefined> | undefined} */
let checking;
/** @type {Promise<unknown> | undefined} */
let polling;
const inFlight = { count: 0, lastStartedAt: 0, events: new EventEmitter().setMaxListeners(0) };

/** Start the service if it is down, probe it, and return its fault, if any. */
export function check() {
  checking ??= unlessAborted(connect(), AbortSignal.timeout(START_MS))
    .then(probe)
    .then(() => undefined, asFault)
    .then((fault) => {
      checking = undefined;
      if (fault) onceFault = undefined; // The service's fault explains that of image-once.
      return (serviceFault = fault);
    });
  return checking;
}

/** Return the known fault, if any. This starts nothing and does not wait, so a page may poll it. */
export function currentFault() {
  if (serviceFault) {
    polling ??= probe()
      .then(() => (serviceFault = undefined), asFault)
      .finally(() => (polling = undefined));
  }
  return serviceFault ?? onceFault;
}

/**
 * Run `work`, and check picledger if that fails or is slow. If picledger hangs, abort the work.
 * @template T
 * @param {AbortSignal} signal
 * @param {(signal: AbortSignal) => Promise<T>} work
 * @returns {Promise<T>}
 */
export async function monitored(signal, work) {
  const hung = new AbortController();
  let isDone = false;
  async function watch() {
    const fault = await check();
    if (isDone) return;
    if (fault?.kind === "silent") hung.abort(fault);
    else timer.refresh();
  }
  const timer = setTimeout(watch, SLOW_MS).unref();
  const either = AbortSignal.any([signal, hung.signal]);
  try {
    return await unlessAborted(work(either), either);
  } catch (error) {
    if (!either.aborted && !(error instanceof Refusal)) check();
    throw error;
  } finally {
    isDone = true;
    clearTimeout(timer);
  }
}

/**
 * Run `work` as `monitored` does, for a request that holds one of the browser's connections. It is
 * refused at once if picledger is known to hang, or if the requests before it have stalled.
 * @template T
 * @param {AbortSignal} signal
 * @param {(signal: AbortSignal) => Promise<T>} work
 * @returns {Promise<T>}
 */
export async function limited(signal, work) {
  if (serviceFault?.kind === "silent") {
    check(); // This check lets a later request find the service working again.
    throw serviceFault;
  }
  while (inFlight.count >= MAX_IN_FLIGHT) {
    const wait = Math.ceil(inFlight.lastStartedAt + STALLED_MS - performance.now());
    if (wait <= 0) throw new Error("the requests in flight have stalled");
    await once(inFlight.events, "end", { signal: AbortSignal.timeout(wait) }).catch(() => {});
  }
  inFlight.count++;
  inFlight.lastStartedAt = performance.now();
  try {
    return await monitored(signal, work);
  } finally {
    inFlight.count--;
    inFlight.events.emit("end");
  }
}

/** Record how image-once's latest request ended. @param {Error} [error] */
export function reportOnce(error) {
  onceFault = error && new Fault("once", asFault(error).detail);
  if (error) check();
}

async function probe() {
  const options = { signal: AbortSignal.timeout(ANSWER_MS), isPolling: true };
  await Promise.all([api("/healthz", options), api("/api/me", options)]);
}

/** @param {Error} error */
function asFault(error) {
  if (error instanceof Fault) return error;
  if (error.name === "TimeoutError") return new Fault("silent", "it gave no answer in time");
  return new Fault("unreachable", error.message);
}
