import { appendFileSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { evaluate } from "../../src/index.js";
import { halfRight, measured, newOut, questions } from "../evaluate/support.js";
import { rlvr, scratch, startRlvr } from "../support/cli.js";
import { dataFile, jsonLines } from "../support/data-file.js";
import { mockEndpoint } from "../support/mock-endpoint.js";
import { project, until } from "../support/runs.js";

test("a killed evaluation goes on, and asks for nothing twice", async () => {
  let answers = 20;
  const server = await mockEndpoint((asked) => (answers-- > 0 ? halfRight(asked) : new Promise(() => {})));
  const cwd = scratch();
  const data = dataFile("rows.jsonl", jsonLines(questions(10)), cwd);
  const args = [
    "eval",
    "--endpoint",
    server.url,
    "--data",
    data,
    "--reward",
    "math",
    "--samples",
    "4",
    "--json",
  ];
  const killed = startRlvr(args, { cwd });
  // Each of the eight workers asks again only when it has stored its last answer.
  await until(() => server.requests.length === 28);
  killed.child.kill("SIGKILL");
  await killed.done;
  const [name] = readdirSync(join(cwd, "runs/evals"));
  const samples = join(cwd, "runs/evals", name, "samples");
  appendFileSync(join(samples, readdirSync(samples)[0]), '{"row":9,"kind":"sam');

  answers = Infinity;
  const resumed = JSON.parse((await rlvr(args, { cwd })).stdout);
  expect(resumed).toMatchObject({ accuracy: 0.5, generated: { completions: 30 } });
  const whole = await evaluate({ endpoint: server.url, data, rewards: ["math"], samples: 4, ...newOut() });
  // Paths are named from the working folder, and the two had different ones.
  expect(measured(resumed)).toEqual(JSON.parse(JSON.stringify(measured({ ...whole, names: resumed.names }))));
});

test("a training config is scored on every row of its data, and leaves its run's folder alone", async () => {
  const cwd = project({ out: "runs/first", evalSize: 5 });
  const { code, stdout } = await rlvr(["eval", "config.json", "--json"], { cwd });
  expect([code, JSON.parse(stdout)]).toMatchObject([0, { accuracy: expect.any(Number), rows: 30 }]);
  expect(readdirSync(join(cwd, "runs"))).toEqual(["evals"]);

  const bare = await rlvr(["eval", "config.json", "--baseline", "--json"], { cwd });
  expect([bare.code, bare.stderr]).toEqual([
    2,
    expect.stringContaining("only a run knows its starting model"),
  ]);
});

test("two files give tables and sentences, in which their text stays text", async () => {
  const cwd = scratch();
  const level = "\x1b[2Jhard";
  const write = (name, reply) =>
    dataFile(
      name,
      jsonLines(
        questions(8).map(({ prompt, answer }) => ({
          prompt,
          level,
          gold: answer,
          completion: reply(answer),
        })),
      ),
      cwd,
    );
  write("new.jsonl", (answer) => answer);
  write("old.jsonl", () => "0");
  const flags = ["--baseline", "old.jsonl", "--reward", "math", "--by", "level", "--columns", "answer=gold"];
  const { stdout } = await rlvr(["eval", "new.jsonl", ...flags], { cwd });
  expect(stdout).toMatch(/accuracy +100\.0% \[67\.6, 100\.0\] +12\.5% \[2\.2, 47\.1\]/);
  expect(stdout).toMatch(/Did it improve\?\n {2}It improved\./);
  expect(stdout).toContain("\\u001b[2Jhard");
  expect(stdout).not.toContain("\x1b");
});

test("rlvr sample writes several formats, and its folder is enough to add to them", async () => {
  const { url, requests } = await mockEndpoint(halfRight);
  const cwd = scratch();
  dataFile("rows.jsonl", jsonLines(questions(3)), cwd);
  const flags = ["--endpoint", url, "--reward", "math", "--format", "best,sft", "--out", "made"];
  const first = await rlvr(["sample", "rows.jsonl", ...flags], { cwd });
  expect(first.stdout).toMatch(/made\/best\.jsonl +3 .*\nmade\/sft\.jsonl +3 /);
  const more = await rlvr(["sample", join(cwd, "made"), "--samples", "10", "--json"]);
  expect(JSON.parse(more.stdout)).toMatchObject({ samples: 10, generated: { completions: 6 } });
  expect(requests).toHaveLength(30);
});
