// An export is asked as its run was trained, by other tools and by our own commands.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { withRunDefaults } from "../../src/config/measuring.js";
import { train } from "../../src/index.js";
import { openPolicy } from "../../src/rollout/local-model.js";
import { loadTextFormat } from "../../src/rollout/text-format.js";
import { findModel, rememberedPrompt } from "../../src/store/find-model.js";
import { RunReader } from "../../src/store/run-reader.js";
import { compileChatTemplate } from "../../src/text/chat-template.js";
import { readTokenizerFiles } from "../../src/text/tokenizer-files.js";
import { loadReference } from "../support/agreement.js";
import { scratch } from "../support/cli.js";
import { fixtureModel, largestGap } from "../support/engine.js";
import { assistant, call, result, tools, user } from "../support/tool-conversations.js";
import { exported, families, fixtureRun, promptSettings } from "./support.js";

const question = [{ role: "user", content: "12 + 34?" }];
const sft = { data: [{ prompt: "1 + 2?", answer: "3" }], algorithm: "sft", steps: 1, evalEvery: 0 };

async function prompterOf(model: string) {
  return loadTextFormat(await findModel(model), rememberedPrompt(model)).prompter;
}

test.each(families)(
  "the template exported for %s turns a bare question into the trained prompt",
  async (family) => {
    const run = fixtureRun(family, promptSettings);
    const folder = await exported(run, "peft");
    const template = readFileSync(join(folder, "chat_template.jinja"), "utf8");
    const render = compileChatTemplate(template, readTokenizerFiles(folder).specialTokens);
    const prompter = await prompterOf(run);
    const { text } = prompter.prompt({ prompt: question });
    expect(text).toContain("Q: 12 + 34?\nA:");
    expect(render(question, { generationPrompt: true })).toBe(text);
    // A client that applies the settings itself does not get them twice.
    expect(render(prompter.messages({ prompt: question }), { generationPrompt: true })).toBe(text);

    const asked = [
      user("When?"),
      assistant("Wait.", { tool_calls: [call("a", "today", {}), call("b", "today", {})] }),
      result("a", "Monday"),
      result("b", "Noon"),
      user("Well?"),
    ];
    const withTools = render(asked, { generationPrompt: true, variables: { tools } });
    expect(withTools).toMatch(/find_books.*"today", "arguments": \{\}.*Monday/s);
    expect(withTools).toBe(prompter.prompt({ prompt: asked }, tools).text);
  },
);

test.each(["peft", "merged"])("a %s export brings its settings to eval and train", async (format) => {
  const model = await exported(fixtureRun("qwen3", promptSettings), format);
  expect(withRunDefaults({ model })).toMatchObject({
    system: promptSettings.system,
    stop: promptSettings.stop,
  });
  const { out } = await train({ ...sft, model, out: scratch() });
  expect(new RunReader(out).manifest().config).toMatchObject({
    promptTemplate: promptSettings.promptTemplate,
  });
});

test.each([
  ["qwen3", true],
  ["qwen3", false],
  ["gpt2", true],
])("new settings replace those of a merged %s (lora: %s)", async (family, lora) => {
  const model = await exported(fixtureRun(family, promptSettings), "merged");
  const settings = { system: "New.", examples: [], promptTemplate: "<{prompt}>", chatTemplate: true };
  const { out } = await train({ ...sft, ...settings, model, lora, out: scratch() });
  const expected = loadTextFormat(await findModel(fixtureModel(family)), settings).prompter.prompt({
    prompt: question,
  });
  for (const name of [out, await exported(out, "merged")])
    expect((await prompterOf(name)).prompt({ prompt: question })).toEqual(expected);
});

test("a run can start from an adapter that PEFT wrote, and trains it further", async () => {
  const { sequences, temperature, read } = loadReference(fixtureModel("llama"));
  const gapAfter = async (learningRate: number) => {
    const start = join(fixtureRun("llama"), "adapter");
    const { out } = await train({ ...sft, model: start, learningRate, out: scratch() });
    expect(new RunReader(out).manifest().config.lora).toMatchObject({ rank: 4, alpha: 8 });
    const { model } = await openPolicy({ model: out });
    const [{ logp }] = await model.measure(sequences, { read: "tokens", temperature });
    await model.close();
    return largestGap(logp, read("lora.logp.0"));
  };
  expect(await gapAfter(0)).toBeLessThan(1e-3);
  expect(await gapAfter(0.01)).toBeGreaterThan(0.01);
});
