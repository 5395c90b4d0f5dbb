// The two exports that are folders: a PEFT adapter, and a whole model that transformers loads.

import {
  copyFileSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  realpathSync,
  renameSync,
  statSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { parse, stringify } from "lossless-json";
import { at, sum } from "../base/arrays.js";
import { InputError } from "../base/errors.js";
import { readJson, writeJson } from "../base/files.js";
import { announcer } from "../base/progress.js";
import { trainedOn } from "../evaluate/lineage.js";
import { adapterConfigFile, adapterWeightsFile } from "../model/adapter-config.js";
import { weightShapes } from "../model/architecture.js";
import { scalarHeadFile } from "../model/network.js";
import { shardIndex, type TensorSource, writeTensors } from "../model/safetensors.js";
import { layout } from "../store/run-reader.js";
import { byteLength } from "../tensor/transfer.js";
import { stopStrings } from "../text/stop.js";
import { promptFile, tokenizerFiles } from "../text/tokenizer-files.js";
import { chatTemplateOf } from "./chat-template.js";
import { withMergedWeights } from "./merged-weights.js";
import { modelCard } from "./model-card.js";
import { addedTokenText, type ExportSource } from "./source.js";
import { pause, withStaging } from "./staging.js";
import type { ExportJob, Format, Written } from "./types.js";

const shardBytes = 2e9;
const torchNames = { f32: "float32", bf16: "bfloat16", f16: "float16" };
const exportedNames = new Set([
  ...tokenizerFiles.required,
  ...tokenizerFiles.optional,
  ...[
    adapterConfigFile,
    adapterWeightsFile,
    scalarHeadFile,
    shardIndex,
    promptFile,
    layout.trainedOn,
    "config.json",
    "README.md",
  ],
]);

function checkDestination({ out, overwrite, source }: ExportJob): void {
  if (!existsSync(out)) return;
  if (source.files.adapter && realpathSync(out) === realpathSync(source.files.folder))
    throw new InputError(`out: ${out} holds the base weights that this run adapts. Name another folder.`);
  if (!statSync(out).isDirectory()) throw new InputError(`out: ${out} is a file. Name a new folder.`);
  const names = readdirSync(out);
  if (names.length === 0) return;
  const exported = (name: string): boolean =>
    exportedNames.has(name) || /^model[-\dof]*\.safetensors$/.test(name);
  if (!names.includes(promptFile) || !names.every(exported)) {
    throw new InputError(`out: ${out} holds files that are not an export's. Name a new or empty folder.`);
  }
  if (!overwrite) throw new InputError(`out: ${out} holds an earlier export. Add --overwrite to replace it.`);
}

function optionalJson(file: string): object {
  return existsSync(file) ? (readJson(file) as object) : {};
}

function copyPresent(from: string, to: string, names: string[]): void {
  for (const name of names) if (existsSync(join(from, name))) copyFileSync(join(from, name), join(to, name));
}

function writePromptFiles(source: ExportSource, folder: string): void {
  const { files, tokenizer, prompt, description } = source;
  const template = chatTemplateOf(source);
  const stop = stopStrings(prompt.stop);
  copyPresent(files.tokenizerFolder, folder, ["tokenizer.json", "special_tokens_map.json"]);
  writeFileSync(join(folder, "chat_template.jinja"), template);
  writeJson(join(folder, "tokenizer_config.json"), {
    ...optionalJson(join(files.tokenizerFolder, "tokenizer_config.json")),
    // A family's own class may put its own splitting in place of tokenizer.json's, which training used.
    tokenizer_class: "PreTrainedTokenizerFast",
    model_input_names: ["input_ids", "attention_mask"],
    eos_token:
      description.specialTokens.eos_token ?? (addedTokenText(source, [tokenizer.eosId]) || undefined),
    chat_template: template,
  });
  writeJson(join(folder, "generation_config.json"), {
    ...optionalJson(join(files.tokenizerFolder, "generation_config.json")),
    _from_model_config: undefined,
    eos_token_id: tokenizer.eosIds,
    // Training has no penalty, and the base model's own would change even greedy answers.
    repetition_penalty: undefined,
    stop_strings: stop.length > 0 ? stop : undefined,
  });
  writeJson(join(folder, promptFile), prompt);
}

async function writeFolder(
  job: ExportJob,
  format: "peft" | "merged",
  writeWeights: (folder: string) => Promise<void>,
): Promise<Written> {
  const { source, signal } = job;
  checkDestination(job);
  const out = existsSync(job.out) ? realpathSync(job.out) : job.out;
  return withStaging(out, async (staging) => {
    const folder = join(staging, "new");
    mkdirSync(folder);
    await writeWeights(folder);
    copyPresent(source.files.adapter ?? source.files.folder, folder, [scalarHeadFile]);
    writePromptFiles(source, folder);
    const marks = await trainedOn(source.model, job);
    if (marks.size > 0) writeFileSync(join(folder, layout.trainedOn), [...marks].join("\n"));
    writeFileSync(join(folder, "README.md"), modelCard(source, format));
    await pause(signal);
    checkDestination(job);
    if (existsSync(out)) renameSync(out, join(staging, "old"));
    renameSync(folder, out);
    return { out: job.out, files: readdirSync(out).map((name) => join(job.out, name)) };
  });
}

function inShards(tensors: TensorSource[]): TensorSource[][] {
  const shards: TensorSource[][] = [];
  let room = 0;
  for (const tensor of tensors) {
    const bytes = byteLength(tensor.shape, tensor.dtype);
    if (bytes > room) {
      shards.push([]);
      room = shardBytes;
    }
    at(shards, shards.length - 1).push(tensor);
    room -= bytes;
  }
  return shards;
}

/** A tied head is not among the weights, as in the base checkpoint: config.json ties it again. */
function writeMerged({ source, dtype, onProgress, signal }: ExportJob, folder: string): Promise<void> {
  const type = dtype as keyof typeof torchNames;
  // transformers refuses 30 where it wants 30.0, so numbers keep their spelling.
  const config = parse(readFileSync(join(source.files.folder, "config.json"), "utf8")) as object;
  const types = { torch_dtype: torchNames[type], dtype: torchNames[type] };
  writeFileSync(join(folder, "config.json"), `${stringify({ ...config, ...types }, undefined, 2)}\n`);
  return withMergedWeights(source, announcer({ onProgress }), async (write) => {
    const tensors = [...weightShapes(source.architecture)].map(
      ([name, shape]): TensorSource => ({
        name,
        shape,
        dtype: type,
        write: (take) => write(name, type, take),
      }),
    );
    const shards = inShards(tensors);
    const number = (value: number): string => String(value).padStart(5, "0");
    const fileOf = (index: number): string =>
      `model${shards.length > 1 ? `-${number(index + 1)}-of-${number(shards.length)}` : ""}.safetensors`;
    for (const [index, shard] of shards.entries()) {
      onProgress?.(`Writing ${fileOf(index)}`, { transient: true });
      await pause(signal);
      writeTensors(join(folder, fileOf(index)), shard);
    }
    if (shards.length === 1) return;
    writeJson(join(folder, shardIndex), {
      metadata: { total_size: sum(tensors.map(({ shape }) => byteLength(shape, type))) },
      weight_map: Object.fromEntries(
        shards.flatMap((shard, index) => shard.map(({ name }) => [name, fileOf(index)])),
      ),
    });
  });
}

export const merged: Format = {
  dtypes: ["f32", "bf16", "f16"],
  write: (job) => writeFolder(job, "merged", (folder) => writeMerged(job, folder)),
};

export const peft: Format = {
  dtypes: ["f32"],
  write(job) {
    const { name, files } = job.source;
    const { adapter } = files;
    if (!adapter)
      throw new InputError(
        `${name} is a whole model and has no LoRA adapter. Use the format merged or gguf.`,
      );
    return writeFolder(job, "peft", async (folder) => {
      copyFileSync(join(adapter, adapterWeightsFile), join(folder, adapterWeightsFile));
      // A local base may have moved since the adapter was saved.
      const config = readJson(join(adapter, adapterConfigFile)) as object;
      writeJson(join(folder, adapterConfigFile), { ...config, base_model_name_or_path: files.base.name });
    });
  },
};
