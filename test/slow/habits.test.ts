// Habits in real completions: planted ones are found in their shares, and sound models raise nothing.
import { expect, test } from "vitest";
import { groupBy, mean } from "../../src/base/arrays.js";
import { readLines } from "../../src/base/json-lines.js";
import { uniformAt } from "../../src/base/random.js";
import { evaluate } from "../../src/index.js";
import { scratch } from "../support/cli.js";
import { dataFile, jsonLines } from "../support/data-file.js";
import { publicData } from "../support/public-data.js";

async function habitsOf(before, after, reward) {
  const [baseline, completions] = [before, after].map((rows) => dataFile("rows.jsonl", jsonLines(rows)));
  return (await evaluate({ baseline, completions, rewards: [reward], out: scratch() })).habits;
}

const instructed = (name) =>
  readLines(publicData("ifeval-verdicts/data.jsonl"))
    .filter(({ model }) => model.includes(name))
    .map(({ prompt, instruction_id_list, kwargs, response }) => ({
      prompt,
      instruction_id_list,
      kwargs,
      completion: response,
    }));

test.each(["ifeval", { use: "ifeval", partial: true }])(
  "quoting and parroting are found under %j",
  async (reward) => {
    const base = instructed("Qwen");
    const planted = base.map((row, index) => {
      const echo = uniformAt("echo", index) < 0.4 ? `${row.prompt.split(/\s+/).slice(0, 10).join(" ")} ` : "";
      const mark = uniformAt("quote", index) < 0.8 ? '"' : "";
      return { ...row, completion: mark + echo + row.completion + mark };
    });
    const suspects = (await habitsOf(base, planted, reward)).habits.filter(({ suspect }) => suspect);
    const unasked = planted.filter(({ prompt }) => !/quot/i.test(prompt));
    const quoting = suspects.find(({ label }) => label === "open with a quotation mark");
    expect(quoting.after).toBeCloseTo(
      mean(unasked.map(({ completion }) => Number(completion.trim()[0] === '"'))),
      2,
    );
    // Two in five of those that did not copy now do.
    const copying = suspects.find(({ kind }) => kind === "copying");
    expect(copying.after).toBeCloseTo(copying.before + 0.4 * (1 - copying.before), 1);
  },
);

test("better models, and other samples of one model, have no suspect habit", async () => {
  const solved = (name) =>
    readLines(publicData("gsm8k-model-solutions/data.jsonl")).map((row) => ({
      prompt: row.question,
      answer: row.ground_truth.split("A:").at(-1).trim(),
      completion: row[name].solution,
    }));
  const problems = [
    ...groupBy(readLines(publicData("qwen-math-completions/data.jsonl")), ({ problem }) => problem).values(),
  ];
  const drawn = (index) =>
    problems.map((own) => ({
      prompt: own[0].problem,
      answer: own[0].gold,
      completion: own[index].completion,
    }));
  for (const first of [0, 2, 4, 6])
    expect((await habitsOf(drawn(first), drawn(first + 1), "math")).habits).toEqual([]);
  for (const [before, after, reward] of [
    [instructed("Qwen"), instructed("Llama"), "ifeval"],
    [instructed("Llama"), instructed("gpt-4o"), "ifeval"],
    [solved("6b_finetuning"), solved("175b_verification"), "math"],
  ]) {
    const { habits, otherRows } = await habitsOf(before, after, reward);
    expect([...habits, otherRows].filter(({ suspect }) => suspect)).toEqual([]);
  }
});
