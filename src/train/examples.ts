// Rows of the offline methods, in TRL's layouts or as plain prompts and answers, turned into token sequences.
import { at } from "../base/arrays.js";
import { InputError } from "../base/errors.js";
import { isRecord } from "../base/objects.js";
import { decoded, undeclaredTools, withContext } from "../data/context.js";
import { toMessages } from "../data/messages.js";
import { placeOf } from "../data/source.js";
import type { ToolCall, TranscriptMessage } from "../data/transcript.js";
import { isAnnotated } from "../data/turns.js";
import type { Row } from "../data/types.js";
import type { Sequence } from "../model/packing.js";
import type { OfflineSettings } from "../objective/presets.js";
import type { OfflineSequence } from "../objective/types.js";
import { encodeSolution, tokensEndingAt } from "../rollout/solution.js";
import type { TextFormat } from "../text/prompt.js";

/** One sequence, or a chosen and a rejected one. */
export type Example = (Sequence & OfflineSequence)[];

type Part = Sequence & Pick<OfflineSequence, "mask" | "labels">;

interface Layout {
  /** The columns that a row needs, besides its prompt. */
  require: string[];
  /** Checks a row at once, and encodes it when asked. */
  read(row: Row): (textFormat: TextFormat) => Part[];
}

function refuse(row: Row, problem: string): never {
  throw new InputError(`${placeOf(row) ?? "a row"}: ${problem}`);
}

function checkTurns(row: Row, turns: readonly TranscriptMessage[]): void {
  const weights = turns.filter(({ role }) => role === "assistant").map(({ weight }) => Number(weight ?? 1));
  const odd = weights.find((weight) => weight !== 0 && weight !== 1);
  if (odd !== undefined) refuse(row, `a turn has the weight ${odd}. Give it 1 to train on it, or 0 not to.`);
  if (!weights.includes(1)) refuse(row, "no reply of the assistant's is left to train on. Remove the row.");
}

/** Of `turns`, only the assistant's that are among `own` are trained. The rest are context. */
function conversation(
  { prompter }: TextFormat,
  row: Row,
  turns: readonly TranscriptMessage[],
  own: readonly TranscriptMessage[],
): Part {
  const isContext = (turn: TranscriptMessage): boolean => turn.role === "assistant" && !own.includes(turn);
  const weighted = turns.map((turn) => (isContext(turn) ? { ...turn, weight: 0 } : turn));
  const { ids, trained } = prompter.conversation(weighted, undeclaredTools(row, turns));
  const start = trained.indexOf(true);
  return {
    prompt: ids.slice(0, start),
    completion: ids.slice(start),
    mask: trained.slice(start).map(Number),
  };
}

/** A reply is text, or further turns of the conversation. */
function reply(row: Row, value: unknown, column: string): (textFormat: TextFormat) => Part {
  if (["string", "number", "bigint", "boolean"].includes(typeof value)) {
    return ({ prompter }) => {
      const tools = undeclaredTools(row, prompter.messages(row));
      return {
        prompt: prompter.prompt(row, tools).ids,
        completion: prompter.completionIds(row, String(value), tools),
      };
    };
  }
  const turns = toMessages(value);
  if (!turns?.some(({ role }) => role === "assistant"))
    refuse(row, `the ${column} must be text. Name another column with columns: { ${column}: NAME }.`);
  checkTurns(row, turns);
  return (textFormat) =>
    conversation(textFormat, row, [...textFormat.prompter.messages(row), ...turns], turns);
}

/** What SFT trains on: a whole conversation, a reply to the row's prompt from one of its fields, or plain text. */
export type Demonstration =
  | { from: "conversation"; turns: TranscriptMessage[] }
  | { from: "messages" | "completion" | "answer"; reply: unknown }
  | { from: "text"; text: string };

export function demonstrationOf(row: Row): Demonstration {
  const { text, prompt, completion, answer } = row;
  const turns = toMessages(row.messages) ?? [];
  const replies = turns.filter(({ role }) => role === "assistant").length;
  const last = turns.at(-1);
  const isAnswered = last?.role === "assistant";
  const hasQuestion = turns.some(({ role }) => role === "user");
  if (
    replies > 0 &&
    !hasQuestion &&
    prompt !== undefined &&
    prompt !== row.messages &&
    completion === undefined
  )
    return { from: "messages", reply: turns };
  // A conversation that waits for a reply is the prompt of the completion beside it.
  if (replies > 0 && (completion === undefined || (replies > 1 && isAnswered)))
    return { from: "conversation", turns };
  if (isAnswered && isAnnotated(last) && completion === last.content)
    return { from: "messages", reply: [last] };
  if (typeof text === "string" && prompt === undefined && (completion ?? answer) === undefined)
    return { from: "text", text };
  return completion == null ? { from: "answer", reply: answer } : { from: "completion", reply: completion };
}

const demonstration: Layout = {
  require: ["completion|messages|answer|text"],
  read(row) {
    const shown = demonstrationOf(row);
    if (shown.from === "conversation") {
      checkTurns(row, shown.turns);
      return (textFormat) => [conversation(textFormat, row, withContext(row, shown.turns), shown.turns)];
    }
    if (shown.from === "text") {
      return ({ tokenizer }) => {
        const { bosIds, eosId } = tokenizer;
        const prompt = bosIds.length > 0 ? bosIds : [eosId];
        return [{ prompt, completion: [...tokenizer.encode(shown.text), eosId] }];
      };
    }
    const encode = reply(row, shown.reply, "completion");
    return (textFormat) => [encode(textFormat)];
  },
};

const pair: Layout = {
  require: ["chosen", "rejected"],
  read(row) {
    const sides = ["chosen", "rejected"].map((column) => reply(row, row[column], column));
    return (textFormat) => sides.map((encode) => encode(textFormat));
  },
};

function truthOf(row: Row, label: unknown): boolean {
  const text = String(label).trim().toLowerCase();
  if (["true", "1", "false", "0"].includes(text)) return text === "true" || text === "1";
  return refuse(row, `a label must be true, false, 1 or 0, not ${JSON.stringify(label)}`);
}

const outcome: Layout = {
  require: ["completion", "label|correct"],
  read(row) {
    const correct = truthOf(row, row.label ?? row.correct);
    const encode = reply(row, row.completion, "completion");
    return (textFormat) => {
      const sequence = encode(textFormat);
      return [{ ...sequence, labels: [{ position: sequence.completion.length - 1, correct }] }];
    };
  },
};

/** One label for each step, or as `label` the first wrong step (from 0; -1 for none), after which none counts. */
function stepLabels(row: Row, steps: number): boolean[] {
  if (Array.isArray(row.labels)) {
    if (row.labels.length !== steps)
      refuse(row, `it has ${steps} steps and ${row.labels.length} labels. Give one for each.`);
    return row.labels.map((label) => truthOf(row, label));
  }
  const wrong = Number(row.label);
  if (!Number.isInteger(wrong) || wrong < -1 || wrong >= steps) {
    refuse(row, "give labels, one for each step, or as label the first wrong step (from 0, or -1 for none)");
  }
  return Array.from({ length: wrong < 0 ? steps : wrong + 1 }, (_, step) => step !== wrong);
}

const stepwise: Layout = {
  require: ["steps", "labels|label"],
  read(row) {
    const { steps } = row;
    if (!Array.isArray(steps) || steps.length === 0 || steps.some((step) => typeof step !== "string")) {
      refuse(row, "steps must be a list of texts");
    }
    const labels = stepLabels(row, steps.length);
    const text = steps.join("\n");
    const ends = labels.map((_, step) => steps.slice(0, step + 1).join("\n").length);
    return (textFormat) => {
      const sequence = encodeSolution(textFormat, row, text);
      const positions = tokensEndingAt(textFormat, sequence, text, ends);
      return [
        { ...sequence, labels: labels.map((correct, step) => ({ position: at(positions, step), correct })) },
      ];
    };
  },
};

const layouts: Record<OfflineSettings["use"], Layout> = {
  sft: demonstration,
  dpo: pair,
  "ln-dpo": pair,
  simpo: pair,
  "reward-model": pair,
  orm: outcome,
  prm: stepwise,
};

export function requiredColumns({ use }: OfflineSettings): string[] {
  return layouts[use].require;
}

export function checkExample({ use }: OfflineSettings, row: Row): void {
  layouts[use].read(row);
}

/** Whether a held-out row has what the method trains on. One that only has a prompt can still be answered. */
export function isExample({ use }: OfflineSettings, row: Row): boolean {
  return layouts[use].require.every((choices) =>
    choices.split("|").some((column) => (row[column] ?? undefined) !== undefined),
  );
}

export function encodeExample({ use }: OfflineSettings, row: Row, textFormat: TextFormat): Example {
  const encode = layouts[use].read(row);
  let parts: Part[];
  try {
    parts = encode(textFormat);
  } catch (error) {
    if (error instanceof InputError) refuse(row, error.message);
    throw error;
  }
  return parts.map((part) => {
    const tokens = part.prompt.length + part.completion.length;
    if (tokens > textFormat.maxPositions) {
      refuse(
        row,
        `it takes ${tokens} tokens, and this model reads at most ${textFormat.maxPositions}. Shorten or remove it.`,
      );
    }
    return { ...part, length: part.completion.length };
  });
}

/** Equal for rows that a chat template would take or refuse alike, so that one of them can be tried for all. */
export function shapeOf(row: Row): string {
  const sides = [row.prompt, row.messages, row.completion, row.chosen, row.rejected];
  const turns = sides.flatMap((side) => toMessages(side) ?? []);
  const areReadable = ({ function: call }: ToolCall): boolean => isRecord(decoded(call.arguments));
  return JSON.stringify(turns.map(({ role, tool_calls }) => [role, tool_calls?.map(areReadable)]));
}
