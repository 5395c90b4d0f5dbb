import { statSync } from "node:fs";
import { resolve } from "node:path";
import { z } from "zod";
import { sum } from "../base/arrays.js";
import { InputError, parseInput } from "../base/errors.js";
import type { Reporter } from "../base/progress.js";
import { placeholdersOf } from "../text/prompt-template.js";
import { merged, peft } from "./folder.js";
import { gguf } from "./gguf/index.js";
import { openSource } from "./source.js";
import type { WeightType, Written } from "./types.js";

const formats = { peft, merged, gguf };

export const exportConfigShape = {
  format: z
    .enum(["peft", "merged", "gguf"])
    .describe("peft (the adapter), merged (a transformers folder) or gguf."),
  out: z.string("give the path to write to").min(1).describe("The folder to make, or for gguf the file."),
  dtype: z
    .enum(["f32", "fp32", "bf16", "f16", "fp16", "q8_0"])
    .optional()
    .describe("merged: f32 (the default), bf16 or f16. gguf: f16 (the default), q8_0, bf16 or f32."),
  overwrite: z.boolean().default(false).describe("Replace an earlier export at that path, and nothing else."),
};

const exportConfig = z.strictObject({ run: z.string().min(1), ...exportConfigShape });

/** `run` is a run's folder, or any other model. */
export type ExportConfig = z.input<typeof exportConfig>;

export interface ExportResult extends Written {
  format: ExportConfig["format"];
  dtype: WeightType;
  bytes: number;
}

export async function exportWeights(options: ExportConfig & Reporter): Promise<ExportResult> {
  const { onProgress, onWarning, signal, ...rest } = options;
  const reporter = { onProgress, onWarning, signal };
  const { run, format, out, overwrite, dtype: asked } = parseInput(exportConfig, rest, "export");
  const { dtypes, write } = formats[format];
  const dtype = dtypes.find((each) => asked === undefined || each === asked.replace("fp", "f"));
  if (!dtype)
    throw new InputError(`dtype: the format ${format} is written as ${dtypes.join(" or ")}, not ${asked}`);

  const source = await openSource(run, reporter);
  if (source.run && !source.run.summary())
    onWarning?.(`${run} has not finished, so these are its last saved weights`);
  const columns = placeholdersOf(source.prompt.promptTemplate ?? "");
  if (columns.length > 1) {
    onWarning?.(
      `promptTemplate reads several columns (${columns.join(", ")}), which a chat template can't fill from one ` +
        "message. Fill it yourself, and send the result as the user's turn.",
    );
  }
  const written = await write({ ...reporter, source, out: resolve(out), dtype, overwrite });
  return { format, dtype, ...written, bytes: sum(written.files.map((file) => statSync(file).size)) };
}
