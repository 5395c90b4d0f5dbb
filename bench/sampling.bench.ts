// `npm run bench -- sampling`: 32 completions beside llama.cpp. The odds favour it: our time includes a prompt and
// drawing from the whole distribution, and it decodes greedily with no prompt to attend to.
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { decodeSeconds } from "../peers/node-llama-cpp.js";
import { range } from "../src/base/arrays.js";
import { table } from "../src/cli/terminal.js";
import { Model } from "../src/engine/model.js";
import { exportModel } from "../src/index.js";
import { fetchModel } from "../src/model/source.js";
import { benchModel } from "./speed/cases.js";

const [promptTokens, completions, maxTokens] = [96, 32, 64];

async function ourSeconds(model: Model, int8: boolean): Promise<number> {
  const prompts = [{ ids: range(promptTokens).map((index) => 1000 + index), seeds: range(completions) }];
  const started = performance.now();
  await model.sample({ prompts, maxTokens, temperature: 1, eosIds: [], int8 });
  return (performance.now() - started) / 1000;
}

export async function run(): Promise<void> {
  const folder = mkdtempSync(join(tmpdir(), "rlvr-bench-"));
  const model = await Model.open({ files: await fetchModel(benchModel), device: "cpu" });
  const rows = [["weights", "llama.cpp tokens/s", "rlvr-ts tokens/s", "ratio"]];
  try {
    for (const dtype of ["f16", "q8_0"] as const) {
      const out = join(folder, dtype, "model.gguf");
      await exportModel({ run: benchModel, format: "gguf", dtype, out });
      const peer = await decodeSeconds(out, { completions, maxTokens, threads: model.info.threads });
      const ours = await ourSeconds(model, dtype === "q8_0");
      const rates = [peer, ours].map((seconds) => ((completions * maxTokens) / seconds).toFixed(0));
      rows.push([dtype === "f16" ? "16 bits" : "8 bits", ...rates, `${(peer / ours).toFixed(2)}x`]);
    }
  } finally {
    await model.close();
    rmSync(folder, { recursive: true, force: true });
  }
  console.log(table(rows));
}
