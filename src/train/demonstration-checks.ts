// Warns where SFT would learn something other than what a row seems to say.
import { among, ColumnFinder, isFilled } from "../data/columns.js";
import { optionsOf } from "../data/context.js";
import { toMessages } from "../data/messages.js";
import { readsAny } from "../data/placeholders.js";
import { placeOf } from "../data/source.js";
import type { Row } from "../data/types.js";
import type { PromptSettings } from "../text/prompt-settings.js";
import { type Demonstration, demonstrationOf } from "./examples.js";

type Check = (row: Row, shown: Demonstration, settings: PromptSettings) => string | false | undefined;

const isReasoning = among([
  ...["reasoning", "reasoning_content", "thinking", "thought", "rationale", "explanation"],
  ...["cot", "complex_cot", "chain_of_thought"],
]);
const isWeight = among(["weight", "loss_weight", "loss_mask"]);

const checks: Check[] = [
  function emptyReply(_, shown) {
    const isEmpty = "reply" in shown && typeof shown.reply === "string" && shown.reply.trim() === "";
    return isEmpty && "the reply is empty, which teaches the model to say nothing.";
  },
  function workedSolution(row, { from }) {
    const isPassedOver = from === "answer" && typeof row.solution === "string" && row.solution !== row.answer;
    // A generated task's rows are documented, and its bare answers are a fair thing to train on.
    if (!isPassedOver || placeOf(row)?.startsWith("task:")) return undefined;
    return 'SFT trains on the bare answer. To train on the column "solution", set columns: { completion: solution }.';
  },
  function optionIndex(row, { from }, { promptTemplate }) {
    if (from !== "answer" || !/^\d+$/.test(String(row.answer)) || !optionsOf(row, promptTemplate))
      return undefined;
    return `the options are shown with letters, but SFT trains on the answer as it is, "${row.answer}". Give the letter as the completion.`;
  },
  function reasoningColumn(row, shown, { promptTemplate }) {
    const isTrained = (value: unknown): boolean =>
      "reply" in shown && String(shown.reply).includes(String(value).trim());
    const column = Object.keys(row).find(
      (name) =>
        isReasoning(name) &&
        isFilled(row[name]) &&
        !isTrained(row[name]) &&
        !readsAny(promptTemplate, [name]),
    );
    return (
      column &&
      `the column "${column}" is not trained on. To train on it, make it the reply's reasoning_content, or a part of the completion.`
    );
  },
  function rowWeight(row) {
    const column = Object.keys(row).find(
      (name) => isWeight(name) && isFilled(row[name]) && Number(row[name]) !== 1,
    );
    return (
      column && `the column "${column}" is not used: every row counts alike. A turn may have a weight of 0.`
    );
  },
  function wrongReply(row, { from }) {
    const column = new ColumnFinder(row).nameOf(["label", "correct", "is_correct"], (value) =>
      /^false$/i.test(String(value)),
    );
    return (
      from === "completion" &&
      column &&
      `"${column}" is false, but SFT trains on every row. Remove the rows that are wrong.`
    );
  },
  function twoReplies(row, { from }) {
    const last = toMessages(row.messages)?.at(-1);
    if (last?.role !== "assistant" || typeof row.completion !== "string" || row.completion === last.content)
      return undefined;
    const [used, unused] =
      from === "conversation" ? ["conversation", "completion"] : ["completion", "conversation"];
    return `the completion differs from the conversation's last reply. SFT trains on the ${used}, and not the ${unused}.`;
  },
  function promptSettings(_, { from }, { promptTemplate, examples }) {
    const isIgnored =
      (from === "conversation" || from === "text") && (promptTemplate ?? examples) !== undefined;
    return isIgnored && `a whole ${from} is trained as it is, without promptTemplate or examples.`;
  },
];

/** One warning for each kind of doubt, about the first row that raises it. */
export function doubtsAboutDemonstrations(rows: readonly Row[], settings: PromptSettings): string[] {
  const doubts = new Map<Check, string>();
  for (const row of rows) {
    const shown = demonstrationOf(row);
    for (const check of checks) {
      const doubt = !doubts.has(check) && check(row, shown, settings);
      if (doubt) doubts.set(check, `${placeOf(row) ?? "a row"}: ${doubt}`);
    }
  }
  return [...doubts.values()];
}
