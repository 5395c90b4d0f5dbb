import { type BuiltIn, defineBuiltIn } from "../built-in.js";
import { codeOptions } from "./options.js";

/** Runs the completion against the row's tests. */
export const codeReward: BuiltIn<typeof codeOptions> = defineBuiltIn({
  options: codeOptions,
  runs: "async",
  create: async (settled) => (await import("./grade.js")).createCodeCheck(settled),
});
