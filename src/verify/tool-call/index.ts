import { z } from "zod";
import { InputError, messageOf } from "../../base/errors.js";
import { canonicalJson } from "../../base/json.js";
import type { Call } from "../../data/tool-calls/syntax.js";
import { defineBuiltIn } from "../built-in.js";
import { excerpt } from "../sandbox/sandbox.js";
import type { RewardInput, Verdict } from "../types.js";
import { expectedCalls, madeCalls } from "./calls.js";

const options = z.strictObject({
  /** The column that holds the expected calls. By default, the usual ones. */
  column: z.string().optional(),
  /** The calls must come in the expected order. */
  ordered: z.boolean().default(false),
  /** Score the share of calls that match, out of those expected or those made, whichever are more. */
  partial: z.boolean().default(false),
});

type Options = z.output<typeof options>;

/** Text that two calls share exactly when they are the same. Null counts as absent, since Parquet pads with it. */
function spelled(call: Call): string {
  const given = Object.entries(call.arguments).filter(([, value]) => value !== null);
  return `${call.name}(${canonicalJson(Object.fromEntries(given))})`;
}

function compare(made: string[], expected: string[], { ordered, partial }: Options): Verdict {
  const extra = [...made];
  const missing = expected.filter((call, place) => {
    if (ordered && made[place] !== call) return true;
    const index = extra.indexOf(call);
    if (index >= 0) extra.splice(index, 1);
    return index < 0;
  });
  const answer = (ordered ? made : made.toSorted()).join("; ") || "no call";
  if (missing.length + extra.length === 0) return { score: 1, answer, reason: "the calls are as expected" };
  const share = (expected.length - missing.length) / Math.max(expected.length, made.length);
  const reason = `made ${excerpt(extra[0] ?? "no further call", 150)}, expected ${excerpt(missing[0] ?? "no further call", 150)}`;
  return { score: partial ? share : 0, answer, reason };
}

function score(input: RewardInput, settings: Options): Verdict {
  try {
    const expected = expectedCalls(input.row, settings.column).map(spelled);
    const made = madeCalls(input).map(spelled);
    if (made.length === 0 && !input.response.trim()) return { score: 0, reason: "the response is empty" };
    return compare(made, expected, settings);
  } catch (error) {
    if (error instanceof InputError) return { score: null, reason: error.message };
    return { score: 0, reason: `a malformed call: ${excerpt(messageOf(error))}` };
  }
}

/** Compares a reply's calls with the expected ones, by name and typed arguments. */
export const toolCallReward = defineBuiltIn({
  options,
  runs: "inline",
  create: (settings) => ({ score: (input) => score(input, settings) }),
});
