/** Every word that a person reads. The type checker holds both languages to the same keys. */

const en = {
  language: "en",
  images: (/** @type {number} */ count) => (count === 1 ? "1 image" : `${count} images`),
  image: (/** @type {number} */ number) => `Image ${number}`,
  imageFailed: "This image could not be loaded",
  enlarge: (/** @type {string} */ name) => `Enlarge ${name}`,
  viewer: "Image viewer",
  close: "Close",
  previous: "Previous image",
  next: "Next image",
  zoomIn: "Zoom in",
  zoomOut: "Zoom out",
  original: "Open the original",
  choose: "Choose this",
  unchoose: "Deselect",
  step: (/** @type {number} */ at, /** @type {number} */ count) => `Question ${at} of ${count}`,
  chooseOne: "Choose one",
  chooseAny: "Choose any number",
  recommended: "Recommended",
  ownAnswer: "Type your own answer, or add a note",
  onlyAnswer: "Type your answer",
  onlyTyped: "Send only what I typed",
  back: "Back",
  forward: "Next",
  skip: "Skip",
  cancel: "Cancel",
  submit: "Submit",
  needAnswer: "Choose an option or type an answer, or skip this question.",
  submitFailed: "That did not go through. Your choices are kept, so you can try again.",
  skipped: "Skipped",
  answered: "Answer recorded",
  answeredDetail: "You can close this page and go back to your conversation.",
  cancelled: "Question cancelled",
  cancelledDetail: "No answer was given.",
  expired: "This question has expired",
  expiredDetail: "Ask your agent to put it again.",
  onceSummary: "Send each image to the model only once",
  onceDetail:
    "Once a model has answered an image, later requests carry a short note in its place. " +
    "The model can look again with read_image.",
  restrict: "Restrict models",
  noProviders: "No provider is set up yet.",
  saveFailed: "That could not be saved.",
  missing: "Nothing is here",
  missingDetail: "The link may be incomplete, or what it led to has expired or was removed.",
};

/** @typedef {typeof en} Strings */

/** @type {Strings} */
const zh = {
  language: "zh",
  images: (count) => `${count} 张图片`,
  image: (number) => `图片 ${number}`,
  imageFailed: "图片无法加载",
  enlarge: (name) => `放大查看 ${name}`,
  viewer: "图片查看器",
  close: "关闭",
  previous: "上一张",
  next: "下一张",
  zoomIn: "放大",
  zoomOut: "缩小",
  original: "打开原图",
  choose: "选这张",
  unchoose: "取消选择",
  step: (at, count) => `第 ${at} 题，共 ${count} 题`,
  chooseOne: "单选",
  chooseAny: "可多选",
  recommended: "推荐",
  ownAnswer: "输入其他答案，或补充说明",
  onlyAnswer: "输入你的答案",
  onlyTyped: "只发送输入的内容",
  back: "上一题",
  forward: "下一题",
  skip: "跳过",
  cancel: "取消",
  submit: "提交",
  needAnswer: "请选择一项或输入答案，也可以跳过此题。",
  submitFailed: "提交没有成功。你的选择已保留，可以重试。",
  skipped: "已跳过",
  answered: "回答已记录",
  answeredDetail: "可以关闭此页面，回到对话。",
  cancelled: "提问已取消",
  cancelledDetail: "没有提交任何回答。",
  expired: "此提问已过期",
  expiredDetail: "请让智能体重新提问。",
  onceSummary: "每张图片只向模型发送一次",
  onceDetail: "模型回答过一张图片后，后续请求只带一句简短说明。模型可以用 read_image 再次查看。",
  restrict: "限定模型",
  noProviders: "尚未配置任何提供方。",
  saveFailed: "保存失败。",
  missing: "页面不存在",
  missingDetail: "链接可能不完整，或其内容已过期、已被删除。",
};

/**
 * The first of a person's languages that we speak, or else English.
 * @param {readonly string[]} preferred
 */
export function stringsFor(preferred) {
  return /^zh/i.test(preferred.find((tag) => /^(en|zh)/i.test(tag)) ?? "") ? zh : en;
}
