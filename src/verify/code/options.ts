import { z } from "zod";
import { sandboxOptions } from "../sandbox/options.js";

export const codeOptions = z.strictObject({
  /** By default, read from each row. */
  language: z.enum(["python", "javascript", "typescript"]).optional(),
  /** The columns that hold the tests. By default, the usual ones. */
  tests: z.union([z.string(), z.array(z.string()).min(1)]).optional(),
  /** The function that the tests call. By default, read from each row. */
  entryPoint: z.string().optional(),
  /** Score the share of tests that pass, rather than all or nothing. */
  partial: z.boolean().default(false),
  /** Seconds for each test. */
  timeout: z.number().positive().max(3600).default(10),
  memoryMb: z.int().min(64).default(512),
  outputMb: z.int().min(1).max(64).default(8),
  processes: z.int().min(4).default(16),
  /** Relative, or absolute below 1, for decimals in expected values and output. By default, the question's or 1e-6. */
  tolerance: z.number().min(0).optional(),
  /** The interpreter. A virtual environment's python brings its packages. */
  python: z.string().optional(),
  ...sandboxOptions,
});

export type CodeOptions = z.output<typeof codeOptions>;
