/** This MCP Apps host wraps the official bridge. The test gives it the server as `callTool`. */

import { AppBridge, PostMessageTransport } from "@modelcontextprotocol/ext-apps/app-bridge";

/** The specification has a host apply this policy to a view that declares none. */
const DEFAULT_POLICY =
  "default-src 'none'; script-src 'self' 'unsafe-inline'; style-src 'self' 'unsafe-inline'; " +
  "img-src 'self' data:; media-src 'self' data:; connect-src 'none'";

/** This lists what the view has asked of the host, as [method, params]. */
window.asked = [];

/** The host keeps this for the view through a reload of the chat. */
window.viewState = null;

window.mountView = async ({ html, result, capabilities, context }) => {
  const frame = document.createElement("iframe");
  Object.assign(frame, { title: "view", sandbox: "allow-scripts" });
  frame.style = "display: block; width: 100%; border: 0";
  document.body.append(frame);

  const bridge = new AppBridge(null, { name: "test host", version: "1" }, capabilities, {
    hostContext: { ...context, viewState: window.viewState },
  });
  const noting = (method) => async (params) => {
    window.asked.push([method, params]);
    return method === "display" ? params : {};
  };
  bridge.oncalltool = async ({ name, arguments: given }) => window.callTool(name, given);
  bridge.onmessage = noting("message");
  bridge.onopenlink = noting("link");
  bridge.ondownloadfile = noting("download");
  bridge.onrequestdisplaymode = noting("display");
  bridge.onsetviewstate = async ({ state }) => {
    window.viewState = state;
    return {};
  };
  bridge.onsizechange = ({ height }) => (frame.style.height = `${height}px`);
  bridge.oninitialized = () => bridge.sendToolResult(result);
  await bridge.connect(new PostMessageTransport(frame.contentWindow, frame.contentWindow));
  window.bridge = bridge;

  const policy = `<meta http-equiv="Content-Security-Policy" content="${DEFAULT_POLICY}">`;
  frame.srcdoc = html.replace("<head>", `<head>${policy}`);
};
