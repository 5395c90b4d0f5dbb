import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { mean, range } from "../../src/base/arrays.js";
import { packagePath } from "../../src/base/paths.js";
import { compareText, fitTextTemperature, measureText, readText } from "../../src/evaluate/perplexity.js";
import { openPolicy } from "../../src/rollout/local-model.js";
import { scratch } from "../support/cli.js";

test("loss, confidence and Brier score agree with the whole distribution, token by token", async () => {
  const { model, textFormat } = await openPolicy({ model: "random:tiny" });
  const likeliest = async (prompt: number[]) => {
    const every = range(textFormat.tokenizer.size).map((id) => ({ prompt, completion: [id] }));
    const chances = (await model.measure(every, { read: "tokens" })).map(({ logp }) =>
      Math.exp(logp?.[0] ?? 0),
    );
    return { chances, best: chances.indexOf(Math.max(...chances)) };
  };
  // Wherever the model's own choice is a letter, the text takes it, so that there are hits.
  const ids = [textFormat.tokenizer.eosId];
  const tokens = [];
  for (const fallback of textFormat.tokenizer.encode("The ferry left before dawn")) {
    const { chances, best } = await likeliest([...ids]);
    const next = best < 128 ? best : fallback;
    tokens.push({ loss: -Math.log(chances[next] ?? 0), top: chances[best] ?? 0, hit: Number(next === best) });
    ids.push(next);
  }
  const measure = await measureText({ model, textFormat, text: [String.fromCharCode(...ids.slice(1))] });
  await model.close();

  expect(measure.tokens).toBe(tokens.length);
  expect(measure.hits).toBe(mean(tokens.map(({ hit }) => hit)));
  expect(measure.hits).toBeGreaterThan(0);
  expect(Math.log(measure.perplexity)).toBeCloseTo(mean(tokens.map(({ loss }) => loss)), 4);
  expect(measure.confidence).toBeCloseTo(mean(tokens.map(({ top }) => top)), 4);
  expect(measure.brier).toBeCloseTo(mean(tokens.map(({ top, hit }) => (top - hit) ** 2)), 4);
  expect(compareText(measure.passages, measure.passages)).toMatchObject({ value: 0, before: measure.loss });
});

test("a file is cut to its start, and one that can't serve is named", async () => {
  const folder = scratch();
  writeFileSync(join(folder, "long.txt"), "Some words.\r\n".repeat(50_000));
  writeFileSync(join(folder, "short.txt"), "Hello");
  expect((await readText(join(folder, "long.txt")))[0]).toBe("Some words.\n".repeat(2000).slice(0, 20_000));
  await expect(readText(join(folder, "short.txt"))).rejects.toThrow(/short\.txt is too short/);
  await expect(readText(join(folder, "none.txt"))).rejects.toThrow(/none\.txt: no such file/);
  await expect(readText(folder)).rejects.toThrow(/not readable as text/);
});

test("the fitted temperature is the best on a grid", async () => {
  const policy = await openPolicy({ model: packagePath("test/fixtures/models/llama") });
  const { model, textFormat } = policy;
  // Text that the model wrote at a low temperature is likelier there.
  const prompts = [{ ids: textFormat.tokenizer.encode("The"), seeds: [1] }];
  const [[{ ids }]] = await model.sample({ prompts, maxTokens: 40, temperature: 0.5, eosIds: [] });
  const text = [textFormat.tokenizer.decode(ids)];
  // This tokenizer has no BOS, so a text opens with EOS.
  const [first, ...completion] = [textFormat.tokenizer.eosId, ...textFormat.tokenizer.encode(text[0])];
  const likelihood = async (temperature) =>
    mean((await model.measure([{ prompt: [first], completion }], { read: "tokens", temperature }))[0].logp);
  const fitted = await fitTextTemperature({ ...policy, text });
  expect(Math.abs(Math.log(fitted))).toBeLessThan(Math.log(19));
  for (const factor of [0.25, 0.5, 0.9, 0.97, 1.03, 1.1, 2, 4])
    expect(await likelihood(fitted * factor)).toBeLessThan(await likelihood(fitted));
  await model.close();
});
