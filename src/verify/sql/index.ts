import { type BuiltIn, defineBuiltIn } from "../built-in.js";
import { sqlOptions } from "./options.js";

/** Runs the completion's query and the gold one on a SQLite database, and compares their rows. */
export const sqlReward: BuiltIn<typeof sqlOptions> = defineBuiltIn({
  options: sqlOptions,
  runs: "async",
  create: async (settled) => (await import("./grade.js")).createSqlCheck(settled),
});
