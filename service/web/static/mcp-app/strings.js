/** These texts appear only in the view in an MCP host. */

const en = {
  loading: "Loading…",
  stopped: "The call was stopped.",
  unreachable: "picledger does not answer. Trying again…",
  openInBrowser: "Open in browser",
  carried: "The conversation goes on from here.",
  notCarried: (/** @type {string} */ id) =>
    `If the agent has not replied, tell it: “Get my answer with wait_for_choice, id ${id}.”`,
  /** @type {Record<string, (id: string) => string>} */
  tellModel: {
    answered: (id) => `I have answered. Get my answer with wait_for_choice, id ${id}.`,
    cancelled: (id) => `I declined to answer the question with id ${id}.`,
  },
};

/** @type {typeof en} */
const zh = {
  loading: "正在加载…",
  stopped: "调用已停止。",
  unreachable: "picledger 没有响应，正在重试…",
  openInBrowser: "在浏览器中打开",
  carried: "对话将从这里继续。",
  notCarried: (id) =>
    `如果智能体还没有回复，请告诉它：“用 wait_for_choice 获取我的回答，id 为 ${id}。”`,
  tellModel: {
    answered: (id) => `我已回答。请用 wait_for_choice 获取我的回答，id 为 ${id}。`,
    cancelled: (id) => `我不回答 id 为 ${id} 的提问。`,
  },
};

/** @param {string} language */
export function viewWords(language) {
  return language === "zh" ? zh : en;
}
