/** These texts appear only in dsh, in addition to those of the picker and the viewer. */

import { stringsFor } from "../../../web/static/common/strings.js";

/** @typedef {Record<import("../host/errors.js").FaultKind, [cause: string, remedy: string]>} Faults */

const en = {
  collapse: "Collapse the question card",
  expand: "Expand the question card",
  closedUnsent: "This question is no longer open, and these entries were not sent.",
  dismiss: "Dismiss",
  entriesKept: "Your entries are kept, so you can try again.",
  imageGone: "picledger no longer has this image. It expired or was removed.",
  problem: "Problem",
  effect: "Meanwhile images do not load, and image-once does nothing.",
  checkAgain: "Check again",
  /** @type {Faults} Commands stand between backticks. */
  faults: {
    command: [
      "dsh cannot run picledger.",
      "If it was moved or upgraded, run `picledger dsh install`, then restart dsh.",
    ],
    start: ["picledger cannot start.", "Run `picledger doctor` for the remedy."],
    silent: [
      "picledger is not answering.",
      "Run `picledger stop` or end its process, and dsh starts it again. If it is remote, restart it.",
    ],
    unreachable: ["picledger cannot be reached.", "Start it, or run `picledger doctor`."],
    token: [
      "picledger refused its token.",
      "Set `PICLEDGER_TOKEN` to that server's token, then restart dsh.",
    ],
    store: ["picledger cannot use its store.", "Run `picledger doctor` for the remedy."],
    once: [
      "picledger could not apply image-once to the last request, which went out unchanged.",
      "If that goes on, run `picledger doctor`.",
    ],
  },
  onceSummary: "Send each image to the model only once",
  onceDetail:
    "Once a model has answered an image, later requests carry a short note in its place. " +
    "The model can look again with read_image.",
  restrict: "Restrict models",
  alsoSet: "Also set in cordis.patch.yml: ",
  noProviders: "No provider is set up yet.",
  saveFailed: "That could not be saved.",
};

/** @type {typeof en} */
const zh = {
  collapse: "收起问题卡片",
  expand: "展开问题卡片",
  closedUnsent: "此提问已关闭，以下内容没有发送。",
  dismiss: "忽略",
  entriesKept: "你填写的内容已保留，可以重试。",
  imageGone: "picledger 中已没有这张图片：它已过期或被删除。",
  problem: "异常",
  effect: "在此期间，图片无法加载，“图片只发一次”也不会生效。",
  checkAgain: "重新检查",
  faults: {
    command: [
      "dsh 无法运行 picledger。",
      "如果移动或升级过它，请运行 `picledger dsh install`，然后重启 dsh。",
    ],
    start: ["picledger 无法启动。", "请运行 `picledger doctor` 查看解决办法。"],
    silent: [
      "picledger 没有响应。",
      "请运行 `picledger stop` 或结束其进程，dsh 会重新启动它。如果它运行在别处，请在那里重启。",
    ],
    unreachable: ["无法连接 picledger。", "请启动它，或运行 `picledger doctor`。"],
    token: ["picledger 拒绝了令牌。", "请将 `PICLEDGER_TOKEN` 设为该服务器的令牌，然后重启 dsh。"],
    store: ["picledger 无法使用其存储。", "请运行 `picledger doctor` 查看解决办法。"],
    once: [
      "picledger 未能对上一次请求应用“图片只发一次”，该请求已原样发出。",
      "如果反复出现，请运行 `picledger doctor`。",
    ],
  },
  onceSummary: "每张图片只向模型发送一次",
  onceDetail: "模型回答过一张图片后，后续请求只带一句简短说明。模型可以用 read_image 再次查看。",
  restrict: "限定模型",
  alsoSet: "cordis.patch.yml 中还设置了：",
  noProviders: "尚未配置任何提供方。",
  saveFailed: "保存失败。",
};

/** @typedef {ReturnType<typeof bridgeStrings>} Strings */

/** @param {string} language */
export function bridgeStrings(language) {
  const shared = stringsFor([language]);
  return { ...shared, ...(shared.language === "zh" ? zh : en) };
}
