import { cpSync, readFileSync, truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { listTensors } from "../../src/model/safetensors.js";
import { fetchModel } from "../../src/model/source.js";
import { readTokenizerFiles } from "../../src/text/tokenizer-files.js";
import { logitsOf, withNetwork } from "../support/agreement.js";
import { scratch } from "../support/cli.js";
import { backends, fixtureModel, forbidLeaks, largestGap } from "../support/engine.js";

forbidLeaks();

const ids = [5, 9, 200, 31, 7];
const logits = (spec) => withNetwork(spec, backends.plain(), (network) => logitsOf(network, ids));

function copyOf(family, config = {}, name = "config.json") {
  const folder = scratch();
  cpSync(fixtureModel(family), folder, { recursive: true });
  const file = join(folder, name);
  writeFileSync(file, JSON.stringify({ ...JSON.parse(readFileSync(file, "utf8")), ...config }));
  return folder;
}

const llama = fixtureModel("llama");
const adapterWith = (config) =>
  copyOf("llama/adapter", { base_model_name_or_path: llama, ...config }, "adapter_config.json");

test.each(["llama", "llama3", "qwen2", "qwen3", "gpt2"])(
  "%s: saved weights load to the same logits",
  async (family) => {
    const start = { folder: fixtureModel(family), adapter: fixtureModel(family, "adapter") };
    // With lora: false the adapter is merged and the whole model is saved, tied embeddings included.
    for (const lora of [{ rank: 4, alpha: 8 }, false]) {
      const saved = scratch();
      withNetwork({ ...start, train: { lora, seed: 0 } }, backends.plain(), (network) =>
        network.save(saved, { name: start.folder }),
      );
      const files = await fetchModel(saved);
      expect(files.adapter).toBe(lora ? saved : undefined);
      expect(largestGap(logits(files), logits(start))).toBeLessThan(1e-4);
    }
  },
);

test("a fully trained model keeps its constants, and the spelling of its config's numbers", () => {
  const [folder, saved] = [fixtureModel("gemma4_text"), scratch()];
  withNetwork({ folder, train: { lora: false, seed: 0 } }, backends.plain(), (network) =>
    network.save(saved, { name: folder }),
  );
  expect(logits({ folder: saved })).toEqual(logits({ folder }));
  expect(readFileSync(join(saved, "config.json"), "utf8")).toContain('"final_logit_softcapping": 3.0,');
});

test("an adapter on some modules only starts as the base, and saves only those", () => {
  const folder = fixtureModel("llama");
  const spec = (targets) => ({ folder, train: { lora: { rank: 2, alpha: 4, targets }, seed: 0 } });
  const saved = scratch();
  withNetwork(spec(["q_proj", "v_proj"]), backends.plain(), (network) =>
    network.save(saved, { name: folder }),
  );
  expect(listTensors(join(saved, "adapter_model.safetensors")).size).toBe(8);
  expect(largestGap(logits({ folder, adapter: saved }), logits({ folder }))).toBeLessThan(1e-6);
  expect(() => logits(spec(["query"]))).toThrow(/lora.targets: this model has no query.*q_proj/);
});

test.each([
  [
    { model_type: "mamba", architectures: ["MambaForCausalLM"] },
    /MambaForCausalLM.*not supported.*llama, qwen2, qwen3, gpt2/,
  ],
  [{ rope_scaling: { rope_type: "spiral", factor: 4 } }, /RoPE scaling "spiral"/],
  [{ partial_rotary_factor: 0.5 }, /partial_rotary_factor/],
  [{ layer_types: ["full_attention", "chunked_attention"] }, /layer_types/],
  [
    { model_type: "gemma3_text", rope_parameters: null, attn_logit_softcapping: 50 },
    /attn_logit_softcapping/,
  ],
  [{ model_type: "gemma4_text", enable_moe_block: true }, /enable_moe_block/],
  [{ model_type: "granitemoehybrid", num_local_experts: 0, layer_types: ["mamba", "attention"] }, /Mamba/],
  [{ is_causal: false }, /is_causal/],
  [{ quantization_config: { bits: 4 } }, /quantised/],
  [{ hidden_size: "wide" }, /config.json: hidden_size/],
  [{ intermediate_size: 7 }, /gate_proj.weight has the shape .* needs \[7,32\]/],
  [{ num_hidden_layers: 3 }, /lacks the tensor model.layers.2/],
])("a model with %j is refused by name", (config, message) => {
  expect(() => logits({ folder: copyOf("llama", config) })).toThrow(message);
});

test("a tied config is refused if the checkpoint has another head", () => {
  const folder = copyOf("llama3", { tie_word_embeddings: true });
  expect(() => logits({ folder })).toThrow(/lm_head.weight differs.*"tie_word_embeddings": false/);
});

test.each([
  { init_lora_weights: "pissa_niter_4" },
  { init_lora_weights: "olora" },
  { alora_invocation_tokens: [3, 4] },
  { use_dora: true },
  { layer_replication: [[0, 2]] },
  { alpha_pattern: { q_proj: 2 } },
  { target_modules: ["q_proj"] },
  { layers_to_transform: 0 },
  { a_future_variant: { on: true } },
])("an adapter with %j is refused by name", (config) => {
  expect(() => logits({ folder: llama, adapter: adapterWith(config) })).toThrow(Object.keys(config)[0]);
});

test.each([
  ["chat_template.jinja", "own"],
  ["tokenizer_config.json", JSON.stringify({ chat_template: "own" })],
])("an adapter's own template in %s is used, and kept by further training", async (name, content) => {
  const base = copyOf("llama");
  writeFileSync(join(base, "chat_template.jinja"), "the base's");
  const adapter = adapterWith({ base_model_name_or_path: base });
  expect((await fetchModel(adapter)).tokenizerFolder).toBe(base);
  writeFileSync(join(adapter, name), content);
  const files = await fetchModel(adapter);
  const expected = { ...readTokenizerFiles(base), chatTemplate: "own" };
  expect(readTokenizerFiles(files.tokenizerFolder)).toEqual(expected);
  for (const lora of [{ rank: 4, alpha: 8 }, false]) {
    const saved = scratch();
    withNetwork({ ...files, train: { lora, seed: 0 } }, backends.plain(), (network) =>
      network.save(saved, files.base),
    );
    expect(readTokenizerFiles((await fetchModel(saved)).tokenizerFolder)).toEqual(expected);
  }
});

test("a half-written weights file is refused", () => {
  const folder = copyOf("gpt2");
  truncateSync(join(folder, "model.safetensors"), 20_000);
  expect(() => logits({ folder })).toThrow(/model.safetensors is damaged.*Download or save it again/);
});

test("an adapter of another model is refused", () => {
  expect(() => logits({ folder: fixtureModel("llama"), adapter: fixtureModel("gpt2", "adapter") })).toThrow(
    /is not LoRA on/,
  );
});

test.each([
  ["a length past the file", 2n ** 62n, "{}"],
  ["no JSON", 3n, "abc"],
  ["null", 4n, "null"],
  ["a huge shape", undefined, { w: { dtype: "F32", shape: [2 ** 40, 2 ** 40], data_offsets: [0, 4] } }],
  ["a negative offset", undefined, { w: { dtype: "F32", shape: [1], data_offsets: [-8, -4] } }],
  ["offsets in reverse", undefined, { w: { dtype: "F32", shape: [1], data_offsets: [4, 0] } }],
])("a safetensors header with %s is refused", (_, length, header) => {
  const text = Buffer.from(typeof header === "string" ? header : JSON.stringify(header));
  const prefix = Buffer.alloc(8);
  prefix.writeBigUInt64LE(length ?? BigInt(text.length));
  const file = join(scratch(), "bad.safetensors");
  writeFileSync(file, Buffer.concat([prefix, text, Buffer.alloc(8)]));
  expect(() => listTensors(file)).toThrow(/bad.safetensors is damaged/);
});
