// `npm run bench -- export RUN [DTYPE...]`: real llama.cpp answers a finished run's held-out rows from its GGUF.
// It gets only the bare question, so the prompt too has to come from the file. The run's rewards must judge a row
// by its prompt and answer, which are all that a run stores.
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { type LlamaServer, startLlamaServer } from "../peers/llama-cpp.js";
import { at, mean } from "../src/base/arrays.js";
import { print, status, table } from "../src/cli/terminal.js";
import { type ExportConfig, exportModel } from "../src/index.js";
import { loadTextFormat } from "../src/rollout/text-format.js";
import { percent } from "../src/stats/figures.js";
import { findModel, rememberedPrompt } from "../src/store/find-model.js";
import { RunReader } from "../src/store/run-reader.js";
import type { EvaluatedRow } from "../src/store/run-records.js";
import { grade } from "../src/verify/grade.js";
import type { RewardSpec } from "../src/verify/spec.js";

/** conda-forge's build is fast only through BLAS, which it uses for batches of 32 tokens or more. */
const slots = 48;
/** Its 16-bit attention is scalar code. */
const attention = ["--flash-attn", "off", "--cache-type-k", "f32", "--cache-type-v", "f32"];

interface Reply {
  choices: [{ message: { content: string } }];
}

function messagesOf({ prompt }: EvaluatedRow): readonly object[] {
  return typeof prompt === "string" ? [{ role: "user", content: prompt }] : prompt;
}

async function answer(server: LlamaServer, rows: EvaluatedRow[], settings: object): Promise<string[]> {
  const answers: string[] = [];
  const queue = rows.entries();
  const work = async (): Promise<void> => {
    for (const [index, row] of queue) {
      status(`Row ${index + 1} of ${rows.length}`);
      const request = { messages: messagesOf(row), temperature: 0, reasoning_format: "none", ...settings };
      answers[index] = (await server.post<Reply>("/v1/chat/completions", request)).choices[0].message.content;
    }
  };
  await Promise.all(Array.from({ length: slots }, work));
  return answers;
}

async function promptIds(server: LlamaServer, row: EvaluatedRow): Promise<number[]> {
  const { prompt } = await server.post<{ prompt: string }>("/apply-template", { messages: messagesOf(row) });
  return (await server.post<{ tokens: number[] }>("/tokenize", { content: prompt, add_special: true }))
    .tokens;
}

export async function run([folder, ...dtypes]: string[]): Promise<void> {
  const reader = new RunReader(folder ?? "");
  const summary = folder && reader.summary();
  if (!summary) throw new Error("Name a finished run, as in: npm run bench -- export runs/first");
  const { rewards, maxTokens } = reader.manifest().config;
  const rows = reader.evaluatedRows(summary.best?.step ?? summary.steps, at(summary.comparisons, 0).set);
  const textFormat = loadTextFormat(await findModel(folder), rememberedPrompt(folder));
  const accuracy = (verdicts: unknown[]): string => percent(mean(verdicts.map(Number)));
  const agreeing = (same: boolean[]): string => `${same.filter(Boolean).length} of ${rows.length}`;
  const lines = [["rlvr, fp32", "", accuracy(rows.map(({ correct }) => correct)), "", ""]];

  const scratch = mkdtempSync(join(tmpdir(), "rlvr-bench-"));
  process.once("exit", () => rmSync(scratch, { recursive: true, force: true }));
  for (const dtype of (dtypes.length > 0 ? dtypes : ["f16", "q8_0"]) as ExportConfig["dtype"][]) {
    const file = await exportModel({
      run: folder,
      format: "gguf",
      dtype,
      out: join(scratch, `${dtype}.gguf`),
    });
    const longest =
      Math.max(...rows.map((row) => textFormat.prompter.prompt(row).ids.length)) + Number(maxTokens);
    const flags = ["--jinja", "--parallel", String(slots), "--ctx-size", String((longest + 16) * slots)];
    const server = await startLlamaServer(file.out, [...flags, ...attention]);
    try {
      const samePrompt = [];
      for (const row of rows)
        samePrompt.push(String(await promptIds(server, row)) === String(textFormat.prompter.prompt(row).ids));
      const answers = await answer(server, rows, { max_tokens: maxTokens, stop: textFormat.stop });
      const data = rows.map(({ prompt, expected }, index) => ({
        prompt,
        answer: expected,
        completion: answers[index],
      }));
      const verdicts = [];
      for await (const { correct } of grade({ data, rewards: rewards as RewardSpec[] }))
        verdicts.push(correct);
      lines.push([
        `llama.cpp, ${dtype}`,
        `${(file.bytes / 1e6).toFixed(0)} MB`,
        accuracy(verdicts),
        agreeing(samePrompt),
        agreeing(rows.map(({ completion }, index) => completion === answers[index])),
      ]);
    } finally {
      await server.close();
    }
  }
  print(table([["Engine", "File", "Accuracy", "Same prompt ids", "Same answer text"], ...lines]));
}
