import { InputError } from "../../base/errors.js";
import { isRecord } from "../../base/objects.js";
import type { Row } from "../../data/types.js";
import { structured } from "../cells.js";
import { questionOf } from "../prompt.js";
import type { RewardInput, Verdict } from "../types.js";
import { type Constraint, makeConstraint } from "./constraints.js";
import { countOwnWords, type Instruction, unaskedIn } from "./shortcuts.js";
import { makeTuluConstraint } from "./tulu.js";

/** The row itself, or the record in which open-instruct and verl keep its instructions. */
function instructionRecord(row: Row): Record<string, unknown> {
  if (row.instruction_id_list != null) return row;
  let record = structured(row.answer ?? row.ground_truth);
  while (Array.isArray(record)) {
    if (record.length > 1 && isRecord(structured(record[1])))
      throw new InputError(
        "the row lists several records of instructions. Put them in one instruction_id_list.",
      );
    record = structured(record[0]);
  }
  return isRecord(record) ? record : row;
}

function readConstraints(row: Row): (Instruction & { holds: Constraint })[] {
  const record = instructionRecord(row);
  const name = record.func_name;
  if (typeof name === "string")
    return [{ id: name, kwargs: record, holds: makeTuluConstraint(name, record) }];
  const ids = [structured(record.instruction_id_list ?? record.instruction_id) || []].flat();
  if (ids.length === 0) throw new InputError("the row has no instruction_id_list or func_name");
  const kwargs = [structured(record.kwargs) || []].flat();
  if (kwargs.length > 0 && kwargs.length !== ids.length)
    throw new InputError(`the row has ${ids.length} instructions but ${kwargs.length} kwargs`);
  return ids.map((written, index) => {
    const id = String(written).trim().replace(/^en:/, "");
    const given = structured(kwargs[index]) ?? {};
    return { id, kwargs: isRecord(given) ? given : {}, holds: makeConstraint(id, given) };
  });
}

/** The answer with and without a first line (a preamble), a last line (a sign-off) and markdown emphasis. */
function looseForms(response: string): string[] {
  const lines = response.split("\n");
  const cuts = [lines.slice(1), lines.slice(0, -1), lines.slice(1, -1)].map((cut) => cut.join("\n").trim());
  return [...new Set([response, ...cuts].flatMap((form) => [form, form.replaceAll("*", "")]))];
}

interface Options {
  mode: "strict" | "loose";
  partial: boolean;
  onlyAsked?: boolean;
  minWords?: number;
}

export function judgeInstructions(
  { prompt, response, row }: RewardInput,
  { mode, partial, onlyAsked, minWords }: Options,
): Verdict {
  let constraints: ReturnType<typeof readConstraints>;
  try {
    constraints = readConstraints(row);
  } catch (error) {
    if (error instanceof InputError) return { score: null, reason: error.message };
    throw error;
  }
  const forms = (mode === "loose" ? looseForms(response) : [response]).filter((form) => form.trim());
  const broken = constraints.filter(({ holds }) => !forms.some(holds)).map(({ id }) => id);
  const followed = constraints.length - broken.length;
  const question = questionOf(prompt);
  const unasked = onlyAsked ? unaskedIn(response, question, constraints) : [];
  const isThin = minWords !== undefined && countOwnWords(response, question, constraints) < minWords;
  const faults = [
    ...(broken.length > 0 ? [`not followed: ${broken.join(", ")}`] : []),
    ...(unasked.length > 0 ? [`not asked for: ${unasked.join(", ")}`] : []),
    ...(isThin ? [`under ${minWords} different words of its own`] : []),
  ];
  const share = isThin ? 0 : Math.max(0, followed - unasked.length) / constraints.length;
  return {
    score: partial ? share : Number(faults.length === 0),
    reason: forms.length === 0 ? "the answer is empty" : faults.join("; ") || "every instruction is followed",
    answer: response.trim(),
    metrics: { instructions: constraints.length, followed },
  };
}
