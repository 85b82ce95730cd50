/** These are the texts of the composer and the inbox. */

const en = {
  inbox: "Inbox",
  invitation: "Paste or drop images here to send them to your agent.",
  addImages: "Add images",
  takePhoto: "Take a photo",
  composer: "Message to your agent",
  note: "Note",
  notePrompt: "Add a note for your agent",
  to: "For",
  anySession: "Whichever agent reads first",
  send: "Send to agent",
  addToMessage: "Send…",
  discard: "Discard",
  confirmDiscard: "Discard these images, marks and note?",
  unsent: "You have not sent your message",
  unsentDetail: "Signing out discards its images, marks and note.",
  needImage: "Add an image to send with your note.",
  tooMany: (/** @type {number} */ most) => `A message holds at most ${most} images.`,
  sendFailed: "That was not sent. Everything is kept, so you can try again.",
  unconfirmed:
    "The server did not answer. Everything is kept, and sending again will not send it twice.",
  cannotMark: (/** @type {string} */ name, /** @type {string} */ cause) =>
    `${name} cannot be marked: ${cause}`,
  sent: "Sent",
  pasteThis: "Paste this into your agent’s chat:",
  posted: "A message in the chat tells your agent to read it.",
  wasRead: "Your agent has read it",
  sentence: (/** @type {string} */ id) =>
    `Please read my picledger inbox: read_inbox with id ${id}.`,
  unread: "Unread",
  read: "Read",
  readAt: (/** @type {string} */ time) => `Read ${time}`,
  forSession: (/** @type {string} */ name) => `For ${name}`,
  deleteItem: "Delete this message?",
  deleteItemDetail:
    "Its images, marks and note leave the inbox, and your agents can no longer read it. This cannot be undone.",
  older: "Older messages",
  fewer: "Fewer messages",
};

/** @type {typeof en} */
const zh = {
  inbox: "收件箱",
  invitation: "把图片粘贴或拖放到这里，即可发给智能体。",
  addImages: "添加图片",
  takePhoto: "拍照",
  composer: "发给智能体的消息",
  note: "留言",
  notePrompt: "给智能体留言",
  to: "发给",
  anySession: "最先读取的智能体",
  send: "发给智能体",
  addToMessage: "发送…",
  discard: "丢弃",
  confirmDiscard: "要丢弃这些图片、标注和留言吗？",
  unsent: "你的消息还没有发送",
  unsentDetail: "退出登录会丢弃其中的图片、标注和留言。",
  needImage: "请添加一张图片，与留言一起发送。",
  tooMany: (most) => `一条消息最多包含 ${most} 张图片。`,
  sendFailed: "发送没有成功。内容已保留，可以重试。",
  unconfirmed: "服务器没有响应。内容已保留，再次发送也不会重复。",
  cannotMark: (name, cause) => `无法标注 ${name}：${cause}`,
  sent: "已发送",
  pasteThis: "请把这句话粘贴到与智能体的对话中：",
  posted: "已在对话中发消息，请智能体读取。",
  wasRead: "智能体已读取",
  sentence: (id) => `请读取我的 picledger 收件箱：调用 read_inbox，id 为 ${id}。`,
  unread: "未读",
  read: "已读",
  readAt: (time) => `已于 ${time} 读取`,
  forSession: (name) => `发给 ${name}`,
  deleteItem: "删除这条消息？",
  deleteItemDetail: "其中的图片、标注和留言将从收件箱移除，智能体将无法再读取。此操作无法撤销。",
  older: "更早的消息",
  fewer: "收起",
};

/** @param {import("../common/strings.js").Strings} t */
export function inboxWords({ language }) {
  return language === "zh" ? zh : en;
}
