// Small Llama-shaped models with random weights and a byte tokenizer, for tests and for work without a network.
import { existsSync, mkdirSync, renameSync, rmSync } from "node:fs";
import { join } from "node:path";
import { InputError } from "../base/errors.js";
import { writeJson } from "../base/files.js";
import { cachePath } from "../base/paths.js";
import { Random } from "../base/random.js";
import { byteTokenizer, traceWords, writeByteTokenizer } from "../text/byte-tokenizer.js";
import { weightShapes } from "./architecture.js";
import { readArchitecture } from "./families/index.js";
import { type TensorSource, writeTensors } from "./safetensors.js";

interface Preset {
  hidden: number;
  layers: number;
  /** Tokens beside the bytes. */
  words?: string[];
}

// Runs name these presets as their base, so a preset's weights must never change.
const presets = new Map<string, Preset>([
  ["tiny", { hidden: 64, layers: 2 }],
  ["small", { hidden: 128, layers: 4 }],
  ["medium", { hidden: 192, layers: 6, words: traceWords }],
]);

function randomWeight(name: string, shape: number[]): TensorSource {
  const random = new Random("random model", name);
  const [rows = 1, columns] = shape;
  const draw = columns ? (): number => (0.5 * random.normal()) / Math.sqrt(columns) : (): number => 1;
  const values = (): Float32Array => new Float32Array(rows * (columns ?? 1)).map(draw);
  return { name, shape, dtype: "f32", write: (take) => take(new Uint8Array(values().buffer)) };
}

function writeModel(folder: string, { hidden, layers, words = [] }: Preset): void {
  mkdirSync(folder, { recursive: true });
  writeByteTokenizer(folder, words);
  writeJson(join(folder, "config.json"), {
    architectures: ["LlamaForCausalLM"],
    model_type: "llama",
    vocab_size: byteTokenizer.vocabSize + words.length,
    bos_token_id: null,
    eos_token_id: byteTokenizer.eosId,
    hidden_size: hidden,
    intermediate_size: 3 * hidden,
    num_hidden_layers: layers,
    num_attention_heads: hidden / 16,
    num_key_value_heads: hidden / 16,
    max_position_embeddings: 4096,
    rms_norm_eps: 1e-5,
    rope_theta: 10_000,
    tie_word_embeddings: false,
  });
  const shapes = [...weightShapes(readArchitecture(folder))];
  writeTensors(
    join(folder, "model.safetensors"),
    shapes.map(([name, shape]) => randomWeight(name, shape)),
  );
}

/** The preset's folder in the cache, written on first use. */
export function randomModel(preset: string): string {
  const size = presets.get(preset);
  if (!size) {
    const names = [...presets.keys()].map((name) => `random:${name}`).join(", ");
    throw new InputError(`model: there is no preset random:${preset}. Use one of ${names}.`);
  }
  const folder = cachePath("models", `random-${preset}`);
  if (existsSync(folder)) return folder;
  const staging = `${folder}.${process.pid}.tmp`;
  try {
    writeModel(staging, size);
    renameSync(staging, folder);
  } catch (error) {
    // Another process may have written the same model first.
    if (!existsSync(folder)) throw error;
  } finally {
    rmSync(staging, { recursive: true, force: true });
  }
  return folder;
}
