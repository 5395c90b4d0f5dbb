import { cpSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { packagePath } from "../../src/base/paths.js";
import { exportModel } from "../../src/index.js";
import { currentFormat } from "../../src/store/formats.js";
import { scratch } from "../support/cli.js";

export const families = ["llama", "llama3", "qwen2", "qwen3", "gpt2"];

export const promptSettings = {
  system: 'Say "it" {{ as }} {% is %}, é \\n',
  examples: [
    { prompt: "1 + 1?", answer: 2 },
    { prompt: "the cat's?\n", answer: '{"a":{"b":1}}' },
  ],
  promptTemplate: "Q: {prompt}\nA:",
  chatTemplate: { enable_thinking: false },
  stop: ["\n\n", 'end"'],
};

/** A finished run whose weights are the adapter that PEFT wrote for one of the small models. */
export function fixtureRun(
  family: string,
  config: object = {},
  base = packagePath("test/fixtures/models", family),
) {
  const run = join(scratch(), "run");
  const adapterConfig = join(run, "adapter/adapter_config.json");
  mkdirSync(run);
  cpSync(packagePath("test/fixtures/models", family, "adapter"), join(run, "adapter"), { recursive: true });
  const peft = JSON.parse(readFileSync(adapterConfig, "utf8"));
  writeFileSync(adapterConfig, JSON.stringify({ ...peft, base_model_name_or_path: base }));
  writeFileSync(
    join(run, "run.json"),
    JSON.stringify({ format: currentFormat, config, model: { name: base } }),
  );
  const comparison = {
    set: "held-out",
    measure: "accuracy",
    pairs: 80,
    before: 0.25,
    after: 0.625,
    p: 0.001,
  };
  const comparisons = [{ ...comparison, value: 0.375, low: 0.2, high: 0.5 }];
  writeFileSync(join(run, "summary.json"), JSON.stringify({ steps: 7, comparisons, warnings: [] }));
  return run;
}

/** The path of a new export of `run`. */
export async function exported(run: string, format: string, options: object = {}) {
  return (await exportModel({ run, format, out: join(scratch(), "out"), ...options })).out;
}
