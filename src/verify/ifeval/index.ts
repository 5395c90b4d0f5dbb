import { z } from "zod";
import { defineBuiltIn } from "../built-in.js";

/** The 25 verifiable instructions of IFEval (Zhou et al. 2023). */
export const ifevalReward = defineBuiltIn({
  options: z.strictObject({
    /** `loose` also tries the answer without asterisks and without its first or last line. */
    mode: z.enum(["strict", "loose"]).default("strict"),
    /** Score the share of constraints that hold, rather than all or nothing. */
    partial: z.boolean().default(false),
    /** Each format that no instruction asks for, and copying the prompt, cancels an instruction that is followed. */
    onlyAsked: z.boolean().optional(),
    /** Score 0 with fewer different words than this that are not the prompt's. */
    minWords: z.int().min(1).optional(),
  }),
  runs: "inline",
  async create(options) {
    const { judgeInstructions } = await import("./judge.js");
    return { score: (input) => judgeInstructions(input, options) };
  },
});
