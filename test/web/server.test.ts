import { appendFileSync, mkdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { get } from "node:http";
import { join } from "node:path";
import { afterEach, describe, expect, test } from "vitest";
import { range } from "../../src/base/arrays.js";
import { type Dashboard, view } from "../../src/web/view.js";
import { rlvr, scratch, startRlvr } from "../support/cli.js";
import { until } from "../support/runs.js";
import { markup, publishedPairs, startRun, writeRun } from "../support/written-run.js";

const open: Dashboard[] = [];
afterEach(() => Promise.all(open.splice(0).map(({ close }) => close())));

async function serve(...paths: string[]) {
  const dashboard = await view({ paths, port: 0 });
  open.push(dashboard);
  const request = (what: string, id = "", query = {}) =>
    fetch(`${dashboard.url}api/${what}?${new URLSearchParams({ id, query: JSON.stringify(query) })}`);
  const ask = async (...args: Parameters<typeof request>) => (await request(...args)).json();
  return { url: dashboard.url, request, ask, entries: async () => (await ask("catalog")).entries };
}

const newRun = (plan = {}) => writeRun(join(scratch(), "run"), plan);

describe("what it shows", () => {
  test("the answer is the paired change on held-out problems", async () => {
    const { entries, ask } = await serve(await newRun({ heldOut: publishedPairs }));
    const [{ headline }] = await entries();
    expect(100 * headline.value).toBeCloseTo(1.47, 2);
    expect(100 * headline.low).toBeCloseTo(-0.27, 1);
    expect(100 * headline.high).toBeCloseTo(3.2, 1);
    expect(headline.p).toBeCloseTo(0.115, 3);
    const { heldOut, samples, columns } = await ask("item", "run");
    expect(heldOut[0].changes).toEqual({ gained: 100, lost: 78, right: 622, wrong: 700, unjudged: 0 });
    expect(samples.map(({ index }) => index)).toEqual([0, 100, 800]);
    expect(columns.reward).toEqual([0.2, 0.4, 0.6, 0.8, 1]);
    const lost = await ask("problems", "run", {
      set: "held-out",
      before: 0,
      after: 5,
      change: "lost",
      offset: 60,
    });
    expect(lost.total).toBe(78);
    expect(lost.problems.map(({ index }) => index)).toEqual(range(18).map((row) => 160 + row));
  });

  test("changes are counted by problem, without those that were trained on", async () => {
    const folder = join(scratch(), "run");
    const { run, step, close } = await startRun(folder);
    const tags = [..."aaabcdef"].map((problem) => ({ problem, trainedOn: problem === "f" }));
    const evaluate = (at: number, right: string) => {
      const rows = tags.map((tag, row) => ({
        ...tag,
        prompt: `${row}?`,
        correct: right.includes(tag.problem),
      }));
      run.logEvaluation({ step: at, set: "held-out", rows: rows.length, metrics: {} }, rows);
    };
    evaluate(0, "bc");
    step();
    evaluate(1, "acf");
    close();
    const { heldOut } = await (await serve(folder)).ask("item", "run");
    expect(heldOut[0].changes).toEqual({ gained: 1, lost: 1, right: 1, wrong: 2, unjudged: 0 });
  });

  test("two runs have the same grader only if their outcome rewards agree", async () => {
    const graderOf = async (...rewards: unknown[]) => {
      const { ask } = await serve(await newRun({ steps: 1, config: { rewards } }));
      return (await ask("item", "run")).grader;
    };
    const math = await graderOf("math");
    expect(await graderOf({ use: "math", weight: 2 }, "trace")).toBe(math);
    expect(await graderOf("exact")).not.toBe(math);
    expect(await graderOf("/one/check.js")).toBe(await graderOf("/another/check.js"));
  });

  test("early stopping's own set never gives the answer, and the kept step does", async () => {
    const heldOut = { 0: [false, false], 1: [true, false], 2: [true, true] };
    const folder = join(scratch(), "run");
    const { run, step, close } = await startRun(folder, { heldOut, config: { earlyStopping: true } });
    for (const at of range(3)) {
      if (at > 0) step();
      run.logEvaluation({ step: at, set: "validation", rows: 1, metrics: {} }, [
        { prompt: "", correct: at > 0 },
      ]);
    }
    const { ask } = await serve(folder);
    expect((await ask("item", "run")).heldOut).toMatchObject([{ set: "held-out", step: 2 }]);
    const best = { step: 1, set: "validation", rows: 1, measure: "accuracy", value: 1, patienceSpent: true };
    run.finish({ steps: 2, best, comparisons: [], samples: [], diagnosis: [], warnings: [] });
    close();
    expect((await ask("item", "run")).heldOut).toMatchObject([{ step: 1, changes: { gained: 1, wrong: 1 } }]);
  });

  test("rollouts are filtered by step, verdict, text and problem, and paged without gaps", async () => {
    const edit = ({ step, group }, place) =>
      step === 2 && group === 1 && place === 3 ? { completion: "Needle" } : {};
    const { ask } = await serve(await newRun({ steps: 7, edit }));
    const find = async (query) => {
      const groups = [];
      let from: unknown;
      do {
        const page = await ask("groups", "run", { ...query, from });
        groups.push(...page.groups);
        from = page.next;
      } while (from);
      return groups;
    };
    const places = async (query) => (await find(query)).map(({ step, group }) => `${step}.${group}`);
    expect(await places({})).toEqual(
      [7, 6, 5, 4, 3, 2, 1].flatMap((step) => range(3).map((group) => `${step}.${group}`)),
    );
    expect(await places({ step: 3, verdict: "right" })).toEqual(["3.1", "3.2"]);
    expect(await places({ step: 3, verdict: "no-signal" })).toEqual(["3.0"]);
    expect(await places({ row: 2, verdict: "mixed" })).toHaveLength(7);
    expect(await places({ text: "needle", verdict: "right" })).toEqual([]);
    expect(await find({ text: "needle" })).toMatchObject([{ step: 2, matches: [false, false, false, true] }]);
    const [{ rollouts }] = await find({ step: 1, row: 2 });
    expect(rollouts[0].findings).toEqual([]);
    expect(rollouts[3].findings[0]).toMatchObject({ rule: "false-equality", quote: "EQ[e1] c = a + b = 93" });
  });

  test("it follows a run from before it starts until it stops", async () => {
    const folder = scratch();
    const { entries } = await serve(folder);
    expect(await entries()).toEqual([]);
    const { step, close } = await startRun(join(folder, "new"));
    const [before] = await entries();
    for (const _ of range(3)) step();
    appendFileSync(join(folder, "new/metrics.jsonl"), '{"step":4,"rew');
    const [after] = await entries();
    expect(before).toMatchObject({ id: "new", state: "running", progress: { done: 0, all: 5 } });
    expect(after.progress.done).toBe(3);
    expect(after.stamp).not.toBe(before.stamp);
    close();
    expect(await entries()).toMatchObject([{ state: "stopped" }]);
  });

  test("a run whose process vanished is not taken for one that was stopped", async () => {
    const folder = join(scratch(), "run");
    (await startRun(folder)).run.close();
    expect(await (await serve(folder)).entries()).toMatchObject([
      { state: "failed", ending: expect.stringContaining("ended without a word") },
    ]);
  });

  test("a damaged run is named, and hides no other", async () => {
    const folder = scratch();
    for (const name of ["a", "b"]) await writeRun(join(folder, name));
    writeFileSync(join(folder, "a/run.json"), "{}");
    expect(await (await serve(folder)).entries()).toMatchObject([
      { id: "a", state: "unreadable", about: expect.stringContaining("run.json was not written by rlvr-ts") },
      { id: "b", state: "stopped" },
    ]);
  });
});

describe("what it refuses", () => {
  test("a request under another host's name", async () => {
    const { url } = await serve(await newRun());
    const statusAs = (host: string) =>
      new Promise((resolve) =>
        get(`${url}api/catalog`, { headers: { host } }, (reply) => resolve(reply.resume().statusCode)),
      );
    expect(url).toMatch(/^http:\/\/127\.0\.0\.1:/);
    expect(await statusAs("localhost:9000")).toBe(200);
    for (const host of ["example.test", "localhost.example.test"]) expect(await statusAs(host)).toBe(403);
  });

  test("anything outside the given runs, by name or by link", async () => {
    const folder = scratch();
    const shown = await writeRun(join(folder, "shown/run"), { heldOut: { 0: [true] } });
    const other = await writeRun(join(folder, "other"), { edit: () => ({ completion: "private" }) });
    symlinkSync(other, join(folder, "shown/link"));
    const { url, request, entries } = await serve(join(folder, "shown"));
    expect((await entries()).map(({ id }) => id)).toEqual(["run"]);
    for (const id of ["../other", other, "link"]) expect((await request("item", id)).status).toBe(400);
    for (const path of ["run/run.json", "run.json"]) expect((await fetch(url + path)).status).toBe(404);
    const set = "x/../../../../other/metrics";
    expect((await request("problems", "run", { set, before: 0, after: 0, offset: 0 })).status).toBe(400);

    for (const name of ["rollouts", "metrics.jsonl"]) {
      rmSync(join(shown, name), { recursive: true });
      symlinkSync(join(other, name), join(shown, name));
      expect(await (await request("groups", "run")).text()).toContain("leads outside");
    }
    expect(await entries()).toMatchObject([{ state: "unreadable" }]);
  });
});

describe("rlvr view", () => {
  test("serves without LibTorch, until Ctrl-C", async () => {
    const env = { RLVR_CACHE: join(scratch(), "cache"), LIBTORCH: "/nowhere", PATH: "" };
    const { child, output, done } = startRlvr(["view", await newRun(), "--port", "0", "--json"], { env });
    await until(() => output.stdout.includes("\n") || child.exitCode !== null);
    const { url } = JSON.parse(output.stdout);
    expect((await (await fetch(`${url}api/item?id=run`)).json()).steps).toHaveLength(5);
    child.kill("SIGINT");
    expect((await done).code).toBe(0);
  });

  test("writes one file in which no completion is markup", async () => {
    const out = join(scratch(), "new/report.html");
    const { code } = await rlvr([
      "view",
      await newRun({ edit: () => ({ completion: markup }) }),
      "--out",
      out,
    ]);
    const html = readFileSync(out, "utf8");
    expect(code).toBe(0);
    expect(html).toContain("\\u003cimg src=x");
    expect(html).not.toContain("<img src=x");
    expect(html).toContain("connect-src 'none'");
  });

  test("keeps a spread of steps when the completions don't fit, and says so", async () => {
    const out = join(scratch(), "report.html");
    const { partial } = await view({ paths: await newRun({ steps: 101 }), out, completionsMb: 0.04 });
    const kept = JSON.parse(/"kept":\{"steps":(\[.*?\])/.exec(readFileSync(out, "utf8"))?.[1] ?? "");
    expect(kept).toEqual(expect.arrayContaining([1, 26, 51, 76, 101]));
    expect(partial).toMatchObject([{ run: "run", steps: 101, stepsKept: kept.length }]);
  });

  test("names the fault in bad input", async () => {
    const run = await newRun();
    const bare = join(scratch(), "bare");
    mkdirSync(bare);
    const port = Number(new URL((await serve(run)).url).port);
    await expect(view({ paths: join(run, "run.json") })).rejects.toThrow("is a file");
    await expect(view({ paths: run, port })).rejects.toThrow("is in use");
    await expect(view({ paths: run, out: join(run, "run.json") })).rejects.toThrow(".html");
    await expect(view({ paths: bare, out: join(bare, "a.html") })).rejects.toThrow("there is no run");
    expect(await rlvr(["view", "absent"])).toMatchObject({
      code: 2,
      stderr: expect.stringContaining("absent does not exist"),
    });
  });
});
