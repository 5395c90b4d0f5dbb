import { z } from "zod";
import { sandboxOptions } from "../sandbox/options.js";

export const sqlOptions = z.strictObject({
  /** A SQLite file or a script that builds one; or a folder of them, from which each row names its own. */
  database: z.string().optional(),
  /** Seconds for each query. */
  timeout: z.number().positive().max(3600).default(10),
  /** The most rows that a query may return. */
  maxRows: z.int().min(1).max(1e6).default(10_000),
  concurrency: sandboxOptions.concurrency,
});

export type SqlOptions = z.output<typeof sqlOptions>;
