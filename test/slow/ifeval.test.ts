import { expect, test } from "vitest";
import { packagePath } from "../../src/base/paths.js";
import { readRows } from "../../src/data/source.js";
import { ifevalReward } from "../../src/verify/ifeval/index.js";
import { openReward, readRecords } from "../support/built-in.js";
import { publicData } from "../support/public-data.js";

// Zhou et al. 2023 (arXiv 2311.07911), Table 3.
test.each([
  { mode: "strict", prompts: 76.89, instructions: 83.57 },
  { mode: "loose", prompts: 79.3, instructions: 85.37 },
])("GPT-4's $mode accuracy is within a point of the published one", async (published) => {
  const grade = await openReward(ifevalReward, { mode: published.mode });
  const rows = readRecords(publicData("ifeval/input_data.jsonl"));
  const responses = readRecords(publicData("ifeval/input_response_data_gpt4_20231107_145030.jsonl"));
  const totals = { prompts: 0, followed: 0, instructions: 0 };
  for (const [index, row] of rows.entries()) {
    const { response } = responses.find(({ prompt }) => prompt === row.prompt) ?? responses[index];
    const { score, metrics } = await grade(response, row);
    expect(score).not.toBeNull();
    totals.prompts += Number(score);
    totals.followed += Number(metrics?.followed);
    totals.instructions += Number(metrics?.instructions);
  }
  const prompts = (100 * totals.prompts) / rows.length;
  const instructions = (100 * totals.followed) / totals.instructions;
  console.log(
    `${published.mode}: ${prompts.toFixed(2)}% of prompts, ${instructions.toFixed(2)}% of instructions`,
  );
  expect(Math.abs(prompts - published.prompts)).toBeLessThan(1);
  expect(Math.abs(instructions - published.instructions)).toBeLessThan(1);
});

test.each(["strict", "loose"])("%s verdicts agree with M-IFEval's on 99% of responses", async (mode) => {
  const grade = await openReward(ifevalReward, { mode });
  const rows = readRecords(publicData("ifeval-verdicts/data.jsonl"));
  const differences = [];
  for (const row of rows) {
    const { reason, metrics } = await grade(row.response, row);
    const broken = row.instruction_id_list.filter((_, index) => !row[mode][index]);
    const same =
      metrics?.followed === row[mode].length - broken.length && reason?.endsWith(broken.join(", "));
    if (!same) differences.push(`${row.key} ${row.model}: ${reason}; label breaks [${broken}]`);
  }
  console.log(`${mode}: ${rows.length - differences.length} of ${rows.length}\n${differences.join("\n")}`);
  expect(differences.length / rows.length).toBeLessThanOrEqual(0.01);
});

test("the instructions task shares no run of eight words with IFEval's prompts", async () => {
  const runsOf = ({ prompt }: { prompt?: unknown }) => {
    const words = String(prompt).toLowerCase().match(/\w+/g) ?? [];
    return words.slice(7).map((_, from) => words.slice(from, from + 8).join(" "));
  };
  const theirs = new Set(readRecords(publicData("ifeval/input_data.jsonl")).flatMap(runsOf));
  const ours = [
    ...(await readRows("task:instructions?level=1,2,3&limit=10000")),
    ...(await readRows(packagePath("recipes/data/requests.jsonl"))),
  ];
  expect(theirs.size).toBeGreaterThan(10_000);
  expect(ours.flatMap(runsOf).filter((run) => theirs.has(run))).toEqual([]);
});
