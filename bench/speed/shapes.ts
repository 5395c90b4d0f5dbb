// Model folders of well-known sizes with random bf16 weights. Time and memory depend on the shape alone.
import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { writeJson } from "../../src/base/files.js";
import { Random } from "../../src/base/random.js";
import { weightShapes } from "../../src/model/architecture.js";
import { readArchitecture } from "../../src/model/families/index.js";
import { type TensorSource, writeTensors } from "../../src/model/safetensors.js";
import { copyTokenizer } from "../../src/model/tokenizer-folder.js";
import { writeByteTokenizer } from "../../src/text/byte-tokenizer.js";

const qwen = { vocab_size: 151_936, max_position_embeddings: 32_768, tie_word_embeddings: true };

const qwen35 = {
  architectures: ["Qwen3_5ForCausalLM"],
  model_type: "qwen3_5_text",
  vocab_size: 248_320,
  max_position_embeddings: 262_144,
  tie_word_embeddings: true,
  head_dim: 256,
  rope_parameters: { rope_type: "default", rope_theta: 10_000_000, partial_rotary_factor: 0.25 },
};

/** Those of Qwen2.5-0.5B and 1.5B, Qwen3-4B, and the text models of Qwen3.5-0.8B and Qwen3.5-4B. */
export const shapes = {
  "0.5b": {
    ...qwen,
    architectures: ["Qwen2ForCausalLM"],
    model_type: "qwen2",
    hidden_size: 896,
    intermediate_size: 4864,
    num_hidden_layers: 24,
    num_attention_heads: 14,
    num_key_value_heads: 2,
  },
  "1.5b": {
    ...{ ...qwen, architectures: ["Qwen2ForCausalLM"], model_type: "qwen2" },
    ...{ hidden_size: 1536, intermediate_size: 8960, num_hidden_layers: 28 },
    ...{ num_attention_heads: 12, num_key_value_heads: 2 },
  },
  "4b": {
    ...{ ...qwen, architectures: ["Qwen3ForCausalLM"], model_type: "qwen3" },
    ...{ hidden_size: 2560, intermediate_size: 9728, num_hidden_layers: 36 },
    ...{ num_attention_heads: 32, num_key_value_heads: 8, head_dim: 128 },
  },
  "qwen3.5-0.8b": {
    ...qwen35,
    hidden_size: 1024,
    intermediate_size: 3584,
    num_hidden_layers: 24,
    num_attention_heads: 8,
    num_key_value_heads: 2,
    linear_num_value_heads: 16,
  },
  "qwen3.5-4b": {
    ...qwen35,
    hidden_size: 2560,
    intermediate_size: 9216,
    num_hidden_layers: 32,
    num_attention_heads: 16,
    num_key_value_heads: 4,
    linear_num_value_heads: 32,
  },
};

function inBf16(values: Float32Array): Uint16Array {
  return Uint16Array.from(new Uint32Array(values.buffer), (bits) => bits >>> 16);
}

/** Its tokenizer is that of the folder `tokenizer`, or else of bytes. */
export function writeShape(config: object, folder: string, tokenizer?: string): string {
  mkdirSync(folder, { recursive: true });
  if (tokenizer) copyTokenizer(tokenizer, folder);
  else writeByteTokenizer(folder, []);
  writeJson(join(folder, "config.json"), config);
  const random = new Random("shape");
  // A prime length, so that no two rows repeat.
  const noise = inBf16(new Float32Array(1_000_003).map(() => 0.02 * random.normal()));
  const sources = [...weightShapes(readArchitecture(folder))].map(([name, shape]): TensorSource => {
    const count = shape.reduce((a, b) => a * b);
    const block = name.includes("norm") ? inBf16(new Float32Array(count).fill(1)) : noise;
    return {
      ...{ name, shape, dtype: "bf16" },
      write(take) {
        for (let left = count; left > 0; left -= block.length)
          take(new Uint8Array(block.buffer, 0, 2 * Math.min(left, block.length)));
      },
    };
  });
  writeTensors(join(folder, "model.safetensors"), sources);
  return folder;
}
