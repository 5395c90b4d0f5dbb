import type { Prompt } from "../../data/types.js";
import { questionOf } from "../prompt.js";

/** Only the end of a longer problem is read. */
const MAX_PROBLEM = 20_000;

/** The problem itself: the last user turn, without the system prompt and worked examples before it. */
export function problemText(prompt: Prompt): string {
  return questionOf(prompt).slice(-MAX_PROBLEM);
}
