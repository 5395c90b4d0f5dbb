import { InputError } from "../../base/errors.js";
import { isRecord } from "../../base/objects.js";
import type { Row } from "../../data/types.js";
import { structured } from "../cells.js";
import type { Verdict } from "../types.js";
import { type Constraint, makeConstraint } from "./constraints.js";
import { makeTuluConstraint } from "./tulu.js";

/** The row itself, or the record in which open-instruct and verl keep its instructions. */
function instructionRecord(row: Row): Record<string, unknown> {
  if (row.instruction_id_list != null) return row;
  let record = structured(row.answer ?? row.ground_truth);
  while (Array.isArray(record)) record = structured(record[0]);
  return isRecord(record) ? record : row;
}

function readConstraints(row: Row): { id: string; holds: Constraint }[] {
  const record = instructionRecord(row);
  const name = record.func_name;
  if (typeof name === "string") return [{ id: name, holds: makeTuluConstraint(name, record) }];
  const ids = [structured(record.instruction_id_list ?? record.instruction_id) || []].flat();
  if (ids.length === 0) throw new InputError("the row has no instruction_id_list or func_name");
  const kwargs = [structured(record.kwargs) || []].flat();
  if (kwargs.length > 0 && kwargs.length !== ids.length)
    throw new InputError(`the row has ${ids.length} instructions but ${kwargs.length} kwargs`);
  return ids.map((written, index) => {
    const id = String(written).trim().replace(/^en:/, "");
    return { id, holds: makeConstraint(id, structured(kwargs[index]) ?? {}) };
  });
}

/** The answer with and without a first line (a preamble), a last line (a sign-off) and markdown emphasis. */
function looseForms(response: string): string[] {
  const lines = response.split("\n");
  const cuts = [lines.slice(1), lines.slice(0, -1), lines.slice(1, -1)].map((cut) => cut.join("\n").trim());
  return [...new Set([response, ...cuts].flatMap((form) => [form, form.replaceAll("*", "")]))];
}

export function judgeInstructions(
  response: string,
  row: Row,
  { mode, partial }: { mode: "strict" | "loose"; partial: boolean },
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
  const fault = forms.length === 0 ? "the answer is empty" : `not followed: ${broken.join(", ")}`;
  return {
    score: partial ? followed / constraints.length : Number(broken.length === 0),
    reason: broken.length === 0 ? "every instruction is followed" : fault,
    answer: response.trim(),
    metrics: { instructions: constraints.length, followed },
  };
}
