import { z } from "zod";
import { sandboxOptions } from "../sandbox/options.js";

const pattern = z.string().refine((source) => {
  try {
    return Boolean(new RegExp(source, "m"));
  } catch {
    return false;
  }
}, "not a regular expression");

const list = z.union([z.string().transform((item) => [item]), z.array(z.string())]).default([]);

export const commandOptions = z
  .strictObject({
    /** A shell command. It passes by exiting with 0. */
    command: z.string().trim().min(1),
    /** The folder to copy. A row's `workspace` column names a folder inside it. */
    workspace: z.string().optional(),
    /** Write the completion to this file. */
    file: z.string().optional(),
    /** The file's text, where `{{completion}}` is the completion's code and `{{NAME}}` the row's column. */
    template: z.string().includes("{{completion}}").optional(),
    /** Apply the completion as a unified diff. */
    patch: z.boolean().default(false),
    /** Globs of files that the completion can't change, add or remove. */
    protect: list,
    /** The completion fails unrun if its code matches this. */
    forbid: pattern.optional(),
    /** The output must match this. */
    expect: pattern.optional(),
    /** The output must not match this. */
    reject: pattern.optional(),
    /** Columns that the command gets as environment variables, each as `ROW_` and its name in capitals. */
    columns: list,
    env: z.record(z.string(), z.string()).default({}),
    /** Host folders that the command may read, such as a toolchain outside /usr. */
    mounts: list,
    /** Seconds. */
    timeout: z.number().positive().max(86_400).default(60),
    memoryMb: z.int().min(16).default(2048),
    processes: z.int().min(4).default(128),
    diskMb: z.int().min(1).default(512),
    outputMb: z.int().min(1).max(64).default(8),
    ...sandboxOptions,
  })
  .refine(({ file, patch }) => (file !== undefined) !== patch, 'set either "file: PATH" or "patch: true"');

export type CommandOptions = z.output<typeof commandOptions>;
