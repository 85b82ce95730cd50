/** These are the server's limits and thresholds. `web/limits.py` generates the module. */
export const limits: {
  answerAttachments: number;
  customCharacters: number;
  imageBytes: number;
  imageMarks: number;
  largestPageItems: number;
  longPageRatio: number;
  nameCharacters: number;
  showImages: number;
  textCharacters: number;
  ttlSeconds: number;
};
