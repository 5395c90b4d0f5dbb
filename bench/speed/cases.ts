// The workloads that both trainers run. Each is described once, in the peer's terms.
import { copyFileSync, mkdirSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { parse } from "yaml";
import { at, range } from "../../src/base/arrays.js";
import { readJson, writeJson } from "../../src/base/files.js";
import { packagePath } from "../../src/base/paths.js";
import { readRows } from "../../src/data/source.js";
import type { Message } from "../../src/data/types.js";
import { fetchModel } from "../../src/model/source.js";
import { messagesOf } from "../../src/text/prompt-settings.js";
import { loadTokenizer } from "../../src/text/tokenizer.js";
import { publicData } from "../../test/support/public-data.js";

export const benchModel = "HuggingFaceTB/SmolLM2-135M-Instruct";

export interface Job {
  method: "grpo" | "sft" | "dpo";
  model: string;
  prompts: string[] | Message[][];
  answers?: string[];
  rejected?: string[];
  promptsPerStep: number;
  groupSize?: number;
  maxTokens?: number;
  /** No completion ends before the cap. */
  fixedLength?: boolean;
  /** What an environment answers after each reply but the last. */
  observations?: string[];
  reward?: "random" | "last-number";
  learningRate?: number;
  /** Timed steps, after those that warm up. */
  steps: number;
  warmupSteps: number;
}

/** The same weights with no chat template, and an EOS token that the model never draws. */
export function endlessCopy(source: string, folder: string): string {
  mkdirSync(folder, { recursive: true });
  symlinkSync(join(source, "model.safetensors"), join(folder, "model.safetensors"));
  copyFileSync(join(source, "tokenizer.json"), join(folder, "tokenizer.json"));
  writeJson(join(folder, "tokenizer_config.json"), { eos_token: "<empty_output>" });
  writeJson(join(folder, "config.json"), {
    ...(readJson(join(source, "config.json")) as object),
    eos_token_id: null,
  });
  return folder;
}

async function gsm8k(count: number): Promise<{ question: string; solution: string }[]> {
  const rows = await readRows({ file: publicData("gsm8k/train.jsonl"), limit: count });
  return rows.map((row) => ({ question: String(row.prompt), solution: String(row.answer) }));
}

const asked = (content: string): Message[] => [{ role: "user", content }];

/** Prompts of exactly `tokens` tokens that share no prefix. */
export async function fixedPrompts(folder: string, count: number, tokens: number): Promise<string[]> {
  const tokenizer = loadTokenizer(folder);
  const problems = await gsm8k(20 * count);
  const openings = new Set<number>();
  const prompts = problems.flatMap(({ question, solution }) => {
    const ids = tokenizer.encode(`${question} ${solution}`).slice(0, tokens);
    const text = tokenizer.decode(ids);
    if (tokenizer.encode(text).length !== tokens || openings.has(at(ids, 0))) return [];
    openings.add(at(ids, 0));
    return [text];
  });
  return prompts.slice(0, count);
}

/** Each gives rows for so many steps. */
export const cases: Record<
  string,
  (model: string, steps: number) => Promise<Omit<Job, "steps" | "warmupSteps">>
> = {
  async fixed(model, steps) {
    const prompts = await fixedPrompts(model, 4 * steps, 96);
    return {
      method: "grpo",
      model,
      prompts,
      promptsPerStep: 4,
      groupSize: 8,
      maxTokens: 64,
      fixedLength: true,
      reward: "random",
    };
  },

  async "quick-start"(model, steps) {
    const recipe = parse(readFileSync(packagePath("recipes/quick-start.yaml"), "utf8"));
    const { promptsPerStep, groupSize, maxTokens, learningRate } = recipe;
    const rows = await readRows({ ...recipe.data, limit: promptsPerStep * steps });
    const prompts = rows.map((row) => messagesOf(row, recipe));
    const answers = rows.map((row) => String(row.answer));
    return {
      method: "grpo",
      model,
      prompts,
      answers,
      promptsPerStep,
      groupSize,
      maxTokens,
      learningRate,
      reward: "last-number",
    };
  },

  async gsm8k(model, steps) {
    const prompts = (await gsm8k(2 * steps)).map(({ question }) => asked(question));
    return {
      method: "grpo",
      model,
      prompts,
      promptsPerStep: 2,
      groupSize: 8,
      maxTokens: 256,
      reward: "random",
    };
  },

  async "three-turn"(model, steps) {
    const prompts = (await gsm8k(4 * steps)).map(({ question }) => asked(question));
    return {
      method: "grpo",
      model,
      prompts,
      observations: [
        '{"status": "ok", "note": "Those figures are right. Now work out the next quantity, and say how."}',
        '{"status": "ok", "note": "That step holds too. Now put the parts together, and give the answer."}',
      ],
      promptsPerStep: 4,
      groupSize: 8,
      maxTokens: 32,
      reward: "random",
    };
  },

  async sft(model, steps) {
    const problems = await gsm8k(8 * steps);
    const prompts = problems.map(({ question }) => asked(question));
    return {
      method: "sft",
      model,
      prompts,
      answers: problems.map(({ solution }) => solution),
      promptsPerStep: 8,
    };
  },

  async dpo(model, steps) {
    const problems = await gsm8k(4 * steps);
    const prompts = problems.map(({ question }) => asked(question));
    const answers = problems.map(({ solution }) => solution);
    const rejected = range(answers.length).map((index) => at(answers, (index + 1) % answers.length));
    return { method: "dpo", model, prompts, answers, rejected, promptsPerStep: 4 };
  },
};

export async function benchFolder(): Promise<string> {
  return (await fetchModel(benchModel)).folder;
}
