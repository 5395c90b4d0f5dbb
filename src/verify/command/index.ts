import { type BuiltIn, defineBuiltIn } from "../built-in.js";
import { commandOptions } from "./options.js";

/** Puts the completion into a copy of a workspace, and runs the user's command there in the sandbox. */
export const commandReward: BuiltIn<typeof commandOptions> = defineBuiltIn({
  options: commandOptions,
  runs: "async",
  create: async (settled) => (await import("./grade.js")).createCommandCheck(settled),
});
