import { defineBuiltIn } from "../built-in.js";
import { sqlOptions } from "./options.js";

/** Runs the completion's query and the gold one on a SQLite database, and compares their rows. */
export const sqlReward = defineBuiltIn({
  options: sqlOptions,
  runs: "async",
  create: async (settled) => (await import("./grade.js")).createSqlCheck(settled),
});
