// One GGUF file for llama.cpp, with a Modelfile for Ollama beside it.

import {
  closeSync,
  existsSync,
  openSync,
  readFileSync,
  readSync,
  renameSync,
  statSync,
  writeFileSync,
} from "node:fs";
import { basename, dirname, join } from "node:path";
import { InputError } from "../../base/errors.js";
import { announcer } from "../../base/progress.js";
import { scalarHeadFile } from "../../model/network.js";
import { stopStrings } from "../../text/stop.js";
import { chatTemplateOf } from "../chat-template.js";
import { withMergedWeights } from "../merged-weights.js";
import { pause, withStaging } from "../staging.js";
import type { ExportJob, Format, Written } from "../types.js";
import { ggufMagic, type Metadata, weightTypes, writeGguf } from "./file.js";
import { modelMetadata, modelTensors } from "./model.js";
import { fromLine, modelfile, modelfileHeading } from "./modelfile.js";
import { vocabularyMetadata } from "./vocabulary.js";

function isGguf(file: string): boolean {
  const start = Buffer.alloc(ggufMagic.length);
  const descriptor = openSync(file, "r");
  try {
    readSync(descriptor, start);
  } finally {
    closeSync(descriptor);
  }
  return start.toString() === ggufMagic;
}

function checkDestination(out: string, overwrite: boolean): void {
  if (!existsSync(out)) return;
  if (!statSync(out).isFile() || !isGguf(out))
    throw new InputError(`out: ${out} exists and is not GGUF. Name a new file.`);
  if (!overwrite) throw new InputError(`out: ${out} exists. Add --overwrite to replace it.`);
}

/** `Modelfile`, unless that belongs to another model or to the user. */
function modelfilePath(out: string, text: string, overwrite: boolean): string {
  const choices = [join(dirname(out), "Modelfile"), `${out.replace(/\.gguf$/, "")}.Modelfile`];
  const replaceable = (path: string): boolean => {
    if (!existsSync(path)) return true;
    const old = statSync(path).isFile() ? readFileSync(path, "utf8") : "";
    return (
      old === text ||
      (overwrite && old.startsWith(modelfileHeading) && old.includes(`\n${fromLine(basename(out))}\n`))
    );
  };
  const chosen = choices.filter((path) => path !== out).find(replaceable);
  if (chosen) return chosen;
  throw new InputError(`out: ${choices.join(" and ")} both exist. Move one, or export to another folder.`);
}

async function write(job: ExportJob): Promise<Written> {
  const { source, dtype, overwrite, onProgress, signal } = job;
  const { name, files, prompt } = source;
  if (existsSync(join(files.adapter ?? files.folder, scalarHeadFile))) {
    throw new InputError(
      `${name} is a reward model, and GGUF would lose its scoring head. Use the format peft or merged.`,
    );
  }
  const inFolder = statSync(job.out, { throwIfNoEntry: false })?.isDirectory();
  const out = inFolder ? join(job.out, `${name}.gguf`) : job.out;
  checkDestination(out, overwrite);
  const metadata: Metadata = {
    ...modelMetadata(source),
    "general.type": "model",
    "general.name": name,
    "general.file_type": weightTypes[dtype].file,
    "general.quantization_version": 2,
    ...vocabularyMetadata(source),
    "tokenizer.chat_template": chatTemplateOf(source),
    "rlvr.prompt_settings": JSON.stringify({ ...prompt, stop: stopStrings(prompt.stop) }),
  };
  const text = modelfile(source, basename(out), job.onWarning);
  const beside = modelfilePath(out, text, overwrite);
  await withStaging(out, async (staging) => {
    await withMergedWeights(source, announcer({ onProgress }), (weights) => {
      const tensors = modelTensors(source, dtype, weights);
      return writeGguf(join(staging, "model"), metadata, tensors, (index) => {
        onProgress?.(`Writing tensor ${index + 1} of ${tensors.length}`, { transient: true });
        return pause(signal);
      });
    });
    writeFileSync(join(staging, "Modelfile"), text);
    checkDestination(out, overwrite);
    renameSync(join(staging, "model"), out);
    renameSync(join(staging, "Modelfile"), beside);
  });
  return { out, files: [out, beside] };
}

export const gguf: Format = { dtypes: ["f16", "q8_0", "bf16", "f32"], write };
