/** The view talks to its MCP host by JSON-RPC messages to and from the parent frame. */

const PROTOCOL_VERSION = "2026-01-26";
const METHOD_NOT_FOUND = -32601;

/** @type {Map<number, {resolve: (result: any) => void, reject: (error: Error) => void}>} */
const unanswered = new Map();
/** @type {Map<string, (params: any) => void>} */
const listeners = new Map();
let lastId = 0;

/** `connect` fills in what the host offers, and how it displays the view. */
export const hostState = {
  /** @type {Record<string, any>} */
  capabilities: {},
  /** @type {Record<string, any>} */
  context: {},
};

/** @param {object} message */
function post(message) {
  // A sandbox has no origin that could be named.
  parent.postMessage({ jsonrpc: "2.0", ...message }, "*");
}

/** @param {string} method @param {object} params @returns {Promise<any>} */
export function request(method, params) {
  return new Promise((resolve, reject) => {
    unanswered.set(++lastId, { resolve, reject });
    post({ id: lastId, method, params });
  });
}

/**
 * Post a message to the chat, as the person. A host may refuse that, or never reply.
 * @param {string} text
 * @returns {Promise<boolean>} Whether the host took it.
 */
export function postMessage(text) {
  return request("ui/message", { role: "user", content: [{ type: "text", text }] }).then(
    (result) => !result?.isError,
    () => false,
  );
}

/** @param {string} name @param {object} params */
export function notify(name, params) {
  post({ method: `ui/notifications/${name}`, params });
}

/** @param {string} name @param {(params: any) => void} listener */
export function onNotification(name, listener) {
  listeners.set(`ui/notifications/${name}`, listener);
}

/** @param {MessageEvent} event */
function receive({ source, data }) {
  if (source !== parent || data?.jsonrpc !== "2.0") return;
  const { id, method, params, result, error } = data;
  if (!method) {
    if (error) unanswered.get(id)?.reject(new Error(error.message));
    else unanswered.get(id)?.resolve(result);
    unanswered.delete(id);
  } else if (id === undefined) {
    listeners.get(method)?.(params);
  } else if (["ping", "ui/resource-teardown"].includes(method)) {
    post({ id, result: {} });
  } else {
    post({ id, error: { code: METHOD_NOT_FOUND, message: "Method not found" } });
  }
}

/** @param {() => void} onContext Called once the host's context is known, and when it changes. */
export async function connect(onContext) {
  addEventListener("message", receive);
  onNotification("host-context-changed", (changes) => {
    Object.assign(hostState.context, changes);
    onContext();
  });
  const { hostCapabilities, hostContext } = await request("ui/initialize", {
    appInfo: { name: "picledger", version: document.documentElement.dataset.version },
    appCapabilities: { availableDisplayModes: ["inline", "fullscreen"] },
    protocolVersion: PROTOCOL_VERSION,
  });
  Object.assign(hostState.capabilities, hostCapabilities);
  Object.assign(hostState.context, hostContext);
  onContext();
  notify("initialized", {});
}
