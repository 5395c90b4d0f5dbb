import { execFileSync } from "node:child_process";
import { test } from "vitest";
import { peerPython } from "../../peers/python.js";
import { packagePath } from "../../src/base/paths.js";
import { openRepo } from "../../src/hub/repo.js";
import { writeByteTokenizer } from "../../src/text/byte-tokenizer.js";
import { loadTokenizer, tokenizerFiles } from "../../src/text/tokenizer.js";
import { scratch } from "../support/cli.js";
import { expectTransformersTokens } from "../support/tokenizer-reference.js";

function compareWithTransformers(folder: string) {
  const out = scratch();
  const script = packagePath("peers/model_reference.py");
  execFileSync(peerPython(), [script, "--model", folder, "--out", out, "--text-only"]);
  expectTransformersTokens(loadTokenizer(folder), out);
}

test.each(["HuggingFaceTB/SmolLM2-135M-Instruct", "distilbert/distilgpt2"])(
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
