// Real llama.cpp reads what we write: the same tokens, the same prompt and the same next-token distribution.
import { cpSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { packagePath } from "../../src/base/paths.js";
import { families, fixtureRun, promptSettings } from "../export/support.js";
import { scratch } from "../support/cli.js";
import { expectSameChoices, withBoth } from "../support/llama-cpp.js";

async function expectSameTokens(server, { tokenizer }, texts) {
  for (const text of texts) {
    const { tokens } = await server.post("/tokenize", { content: text });
    expect(tokens, JSON.stringify(text)).toEqual(tokenizer.encode(text));
  }
}

async function expectSamePrompt(server, { prompter }) {
  const question = { role: "user", content: "12 + 34?" };
  const dialogue = [
    { role: "system", content: "Add." },
    question,
    { role: "assistant", content: "46" },
    question,
  ];
  for (const messages of [[question], dialogue]) {
    const { prompt } = await server.post("/apply-template", { messages });
    const { tokens } = await server.post("/tokenize", { content: prompt, add_special: true });
    expect(tokens, prompt).toEqual(prompter.prompt({ prompt: messages }).ids);
  }
}

function referenceTexts(folder) {
  const { texts } = JSON.parse(readFileSync(packagePath("test/fixtures", folder, "reference.json"), "utf8"));
  // llama.cpp has no Unicode normalisation.
  return texts.map(({ text }) => text.normalize("NFC"));
}

test.each(families)("llama.cpp runs %s in f16 as we do", async (family) => {
  await withBoth(fixtureRun(family, promptSettings), undefined, async (server, policy) => {
    await expectSameTokens(server, policy.textFormat, referenceTexts(`models/${family}`));
    await expectSamePrompt(server, policy.textFormat);
    await expectSameChoices(server, policy, 0.02);
  });
});

test.each(families)("llama.cpp runs %s in q8_0, where some rows are not whole blocks", async (family) => {
  await withBoth(fixtureRun(family), "q8_0", async (server, policy) => {
    await expectSameTokens(server, policy.textFormat, referenceTexts(`models/${family}`));
    await expectSamePrompt(server, policy.textFormat);
    await expectSameChoices(server, policy, 0.2);
  });
});

test("llama.cpp runs SmolLM2-135M-Instruct as we do", async () => {
  await withBoth("HuggingFaceTB/SmolLM2-135M-Instruct", "f16", async (server, policy) => {
    await expectSameTokens(server, policy.textFormat, referenceTexts("models/llama"));
    await expectSamePrompt(server, policy.textFormat);
    await expectSameChoices(server, policy, 0.05);
  });
});

const [upper, lower] = [String.raw`[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]`, String.raw`[\p{Ll}\p{Lm}\p{Lo}\p{M}]`];
const [lead, contraction] = [String.raw`[^\r\n\p{L}\p{N}]?`, "(?i:'s|'t|'re|'ve|'m|'ll|'d)"];
const rest = String.raw` ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+`;

test.each([
  [
    "Qwen3.5",
    String.raw`${contraction}|${lead}[\p{L}\p{M}]+|\p{N}| ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+`,
  ],
  ["Tekken", String.raw`${lead}${upper}*${lower}+|${lead}${upper}+${lower}*|\p{N}|${rest}`],
  [
    "Phi-4-mini",
    String.raw`${lead}${upper}*${lower}+${contraction}?|${lead}${upper}+${lower}*${contraction}?|\p{N}{1,3}|${rest}`,
  ],
])("llama.cpp splits text as %s does", async (_, pattern) => {
  const base = join(scratch(), "base");
  cpSync(packagePath("test/fixtures/models/qwen3"), base, { recursive: true });
  const tokenizer = JSON.parse(readFileSync(join(base, "tokenizer.json"), "utf8"));
  tokenizer.pre_tokenizer.pretokenizers[0].pattern.Regex = pattern;
  writeFileSync(join(base, "tokenizer.json"), JSON.stringify(tokenizer));
  await withBoth(base, "f16", (server, { textFormat }) =>
    expectSameTokens(server, textFormat, referenceTexts("models/qwen3")),
  );
});

test("llama.cpp reads a SentencePiece vocabulary", async () => {
  const base = join(scratch(), "base");
  cpSync(packagePath("test/fixtures/models/qwen3"), base, {
    recursive: true,
    filter: (path) => !path.endsWith(".jinja"),
  });
  cpSync(packagePath("test/fixtures/tokenizers/sentencepiece"), base, { recursive: true });
  await withBoth(fixtureRun("qwen3", promptSettings, base), "f32", async (server, { textFormat }) => {
    await expectSameTokens(
      server,
      textFormat,
      referenceTexts("tokenizers/sentencepiece").map((text) => `<s>${text}`),
    );
    await expectSamePrompt(server, textFormat);
  });
});

test("llama.cpp runs a random preset, which has no merges", async () => {
  await withBoth("random:tiny", "bf16", async (server, policy) => {
    await expectSamePrompt(server, policy.textFormat);
    await expectSameChoices(server, policy, 0.05);
  });
});
