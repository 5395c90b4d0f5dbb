import { execFileSync } from "node:child_process";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { peerPython } from "../../peers/python.js";
import { packagePath } from "../../src/base/paths.js";
import { openRepo } from "../../src/hub/repo.js";
import { writeByteTokenizer } from "../../src/text/byte-tokenizer.js";
import { loadTokenizer } from "../../src/text/tokenizer.js";
import { tokenizerFiles } from "../../src/text/tokenizer-files.js";
import { scratch } from "../support/cli.js";
import { expectTransformersTokens } from "../support/tokenizer-reference.js";

function compareWithTransformers(folder: string) {
  const out = scratch();
  const script = packagePath("peers/model_reference.py");
  execFileSync(peerPython(), [script, "--model", folder, "--out", out, "--text-only"]);
  expectTransformersTokens(loadTokenizer(folder), out);
}

test.each(["HuggingFaceTB/SmolLM2-135M-Instruct", "distilbert/distilgpt2", "ibm-granite/granite-4.0-350m"])(
  "%s gives transformers' ids, text and chat prompts",
  async (id) => {
    const repo = await openRepo({ id });
    for (const name of ["config.json", ...tokenizerFiles.required]) await repo.file(name);
    for (const name of tokenizerFiles.optional) await repo.optionalFile(name);
    compareWithTransformers(repo.folder);
  },
);

test("transformers reads the byte tokenizer as we do", () => {
  const folder = scratch();
  writeByteTokenizer(folder);
  compareWithTransformers(folder);
});

test("tokenizers built as Gemma's, Qwen3.5's, Mistral's, Phi's, OLMo's and LFM2's give transformers' ids and text", () => {
  const root = scratch();
  execFileSync(peerPython(), [packagePath("peers/family_tokenizers.py"), root]);
  const folders = readdirSync(root).map((name) => join(root, name));
  expect(folders).toHaveLength(8);
  for (const folder of folders) expectTransformersTokens(loadTokenizer(folder), folder);
});
