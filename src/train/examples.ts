// Rows of the offline methods, in TRL's layouts or as plain prompts and answers, turned into token sequences.
import { at } from "../base/arrays.js";
import { InputError } from "../base/errors.js";
import { placeOf } from "../data/source.js";
import type { Message, Row } from "../data/types.js";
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

function conversation(textFormat: TextFormat, messages: Message[]): Part {
  const { ids, trained } = textFormat.prompter.conversation(messages);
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
    return (textFormat) => encodeSolution(textFormat, row, String(value));
  }
  const isTurns = Array.isArray(value) && value.some((turn) => turn?.role === "assistant");
  if (!isTurns)
    refuse(row, `the ${column} must be text. Name another column with columns: { ${column}: NAME }.`);
  return (textFormat) => conversation(textFormat, [...textFormat.prompter.messages(row), ...value]);
}

const demonstration: Layout = {
  require: ["completion|messages|answer|text"],
  read(row) {
    const { text, prompt } = row;
    const messages = Array.isArray(row.messages) ? (row.messages as Message[]) : [];
    const answers = messages.filter(({ role }) => role === "assistant").length;
    if (answers > 1 || (answers === 1 && row.completion === undefined))
      return (textFormat) => [conversation(textFormat, messages)];
    if (typeof text === "string" && prompt === undefined && (row.completion ?? row.answer) === undefined) {
      return ({ tokenizer }) => {
        const { bosIds, eosId } = tokenizer;
        return [
          { prompt: bosIds.length > 0 ? bosIds : [eosId], completion: [...tokenizer.encode(text), eosId] },
        ];
      };
    }
    const encode = reply(row, row.completion ?? row.answer, "completion");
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
  const parts = layouts[use].read(row)(textFormat);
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
