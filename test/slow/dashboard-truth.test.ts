// What the dashboard says when things go wrong or change, and what the reader is doing while new data comes.
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, describe, expect, onTestFinished, test } from "vitest";
import { evaluate, study, train, view } from "../../src/index.js";
import { scratch, startRlvr } from "../support/cli.js";
import { card, checkLook, faults, openPage, patiently, shows, tab } from "../support/dashboard-page.js";
import { lettersFile, trainGuesser } from "../support/letters.js";
import { digitShare, until } from "../support/runs.js";

const runs = scratch();
let dashboard = await view({ paths: runs, port: 0 });
afterAll(() => dashboard.close());
const open = (hash: string, options = {}) => openPage(dashboard.url, hash, options);
const small = {
  model: "random:tiny",
  data: "task:arithmetic",
  maxTokens: 8,
  evalSize: 40,
  learningRate: 0.01,
};
const phone = { viewport: { width: 380, height: 760 } };

describe("it says what is so", () => {
  test("a failed run gives its step, its error and the way on", async () => {
    const onStep = ({ step }) => {
      if (step === 3) throw new Error("the disk caught fire");
    };
    await expect(train({ ...small, onStep, out: join(runs, "failed") })).rejects.toThrow();
    const page = await open("id=failed");
    for (const text of [
      "Failed at step 4 of 100",
      "the disk caught fire",
      /rlvr train --resume --out \S*failed/,
    ])
      await shows(page, text);
    expect(await page.locator("main").innerText()).not.toContain("Too early");
    await checkLook(page, "failed");
    await tab(page, "Problems");
    await shows(page, "No comparison yet");
    await expect.poll(() => page.locator(".problem").first().locator(".attempt").count(), patiently).toBe(1);
  });

  test("partial credit is compared, and each advantage is worked out", async () => {
    const rewards = ["math", { use: digitShare, name: "digits", weight: 0.5 }];
    const algorithm = { use: "dapo", dynamicSampling: false };
    await train({ ...small, rewards, algorithm, steps: 10, out: join(runs, "partial") });
    const page = await open("id=partial");
    expect(await card(page, "Did held-out reward improve?").innerText()).toContain("The reward rose.");
    await card(page, "Held-out reward").waitFor();
    await card(page, "Habits").waitFor();
    await checkLook(page, "partial-credit");
    await tab(page, "Rewards");
    expect(await card(page, "Each term").innerText()).toMatch(/math \(the outcome\)\s+\S+(\s+–){5}/);
    await page.goto(`${dashboard.url}#id=partial&tab=rollouts&step=1`);
    const text = (await page.locator(".attempt").first().innerText()).replaceAll("−", "-");
    const [advantage, reward, penalty = 0, baseline, divisor] = text
      .match(
        /advantage\s+(\S+)\s+= \(reward (\S+)(?: - overlong penalty (\S+))? - baseline (\S+)\) ÷ deviation (\S+)/,
      )
      .slice(1)
      .map((figure) => figure && Number(figure));
    expect((reward - penalty - baseline) / divisor / advantage).toBeCloseTo(1, 1);
    expect(text).toContain("× weight 0.5");
    await checkLook(page, "workings");
  });

  test("a pipeline shows what each stage added, on each set by name", async () => {
    const rowsOf = (first, completion?) =>
      Array.from({ length: 30 }, (_, row) => ({ prompt: `${first + row}?`, answer: "a", completion }));
    const sft = { algorithm: "sft", steps: 25, lora: false, learningRate: 0.01 };
    await train({
      model: "random:tiny",
      rewards: ["exact"],
      maxTokens: 3,
      evalData: { near: rowsOf(100), far: rowsOf(900) },
      stages: [
        { name: "teach", ...sft, data: rowsOf(200, "a") },
        { name: "spoil", ...sft, data: rowsOf(300, "b") },
      ],
      out: join(runs, "staged"),
    });
    const page = await open("id=staged");
    expect(await card(page, "What each stage added, on far").innerText()).toMatch(
      /teach.*Improved.*spoil.*Worse/s,
    );
    for (const set of ["near", "far"]) await card(page, `Did held-out accuracy improve on ${set}?`).waitFor();
    await checkLook(page, "stages-added");
  });

  test("a study is running while a cell trains, and a lower loss is a gain", async () => {
    const data = lettersFile((row) => ({ ...row, completion: "yes" }));
    const base = { model: "random:tiny", data, algorithm: "sft", steps: 40, evalSize: 20, evalEvery: 40 };
    const arms = { slow: { learningRate: 1e-5 }, fast: { learningRate: 1e-2 } };
    const finished = study({ base, arms, seeds: 3, primary: "loss", out: join(runs, "study") });
    const page = await open("id=study");
    await shows(page, /^Running, \d of \d+ cells/);
    await finished;
    await shows(page, /^Finished, \d+ cells/);
    const plot = card(page, "Forest plot");
    expect(await plot.innerText()).toContain("lower is better");
    expect(await plot.locator(".track").first().getAttribute("class")).toBe("track good");
    await expect.poll(() => page.locator('.side [title^="loss on"]').count(), patiently).toBeGreaterThan(5);
    await checkLook(page, "study-loss");
    const narrow = await open("id=study&tab=cells", phone);
    await checkLook(narrow, "narrow-cells");
    expect(await narrow.locator(".scroll").evaluate((box) => box.scrollWidth - box.clientWidth)).toBe(0);
    await page.locator(".side a", { hasText: "fast@0" }).click();
    await tab(page, "Problems");
    await shows(page, /^1 to \d+ of \d+$/);
    await shows(page, "Expected yes");
    expect(await page.locator("main").innerText()).not.toContain("Not judged");
  });

  test("an evaluation names its further sets, its sample's size and its breakdowns", async () => {
    const folder = join(scratch(), "data");
    mkdirSync(folder);
    writeFileSync(join(folder, "other.jsonl"), `${JSON.stringify({ prompt: "far away", answer: "a" })}\n`);
    const data = lettersFile((row, index) => ({
      ...row,
      prompt: `${400 + index}${row.prompt.at(-1)}`,
      half: index % 2,
    }));
    const sizes = { maxTokens: 3, evalSize: 30, samples: 4, sampleRows: 12, generalText: false };
    const evalData = join(folder, "other.jsonl");
    await evaluate({
      model: await trainGuesser(),
      data,
      evalData,
      rewards: ["exact"],
      by: ["half"],
      ...sizes,
      out: join(runs, "judged"),
    });
    const page = await open("id=judged");
    expect(await card(page, "pass@k").innerText()).toContain("over 12 problems");
    expect(await card(page, "By half").innerText()).toMatch(/pass@4.*vote@4/);
    await card(page, "Reliability bins").waitFor();
    await checkLook(page, "evaluation-by");
    await tab(page, "Problems");
    await page.getByLabel("Set").selectOption({ index: 1 });
    await shows(page, "far away");
  });
});

describe("it follows, and drops no input", () => {
  /** A run that takes a step every tenth of a second until the test ends. */
  function trainMeanwhile(name: string) {
    const controller = new AbortController();
    const config = { ...small, rewards: [digitShare], steps: 10_000, evalEvery: 10, evalSize: 5 };
    const running = train({
      ...config,
      signal: controller.signal,
      onStep: () => sleep(100),
      out: join(runs, name),
    });
    onTestFinished(async () => {
      controller.abort();
      await running;
    });
  }
  const stepOf = async (page) => Number(/Running, (\d+)/.exec(await page.locator(".title").innerText())?.[1]);
  async function newData(page) {
    const step = await stepOf(page);
    await expect.poll(() => stepOf(page), patiently).toBeGreaterThan(step);
  }

  test("a click, a drag, a selection and the keyboard's cursor outlast new data", async () => {
    trainMeanwhile("busy");
    const page = await open("id=busy");
    await shows(page, /^Running, \d\d+ of/);
    await page.getByRole("navigation", { name: "Views" }).getByText("Curves").hover();
    await page.mouse.down();
    await newData(page);
    await page.mouse.up();
    const chart = card(page, "Training reward");
    await card(page, "Entropy").waitFor();
    await chart.locator("canvas").waitFor();

    await chart.locator(".how").selectText();
    await newData(page);
    expect(await page.evaluate(() => String(getSelection()))).toContain("It should rise");

    const { x, y, width } = await chart.locator(".u-over").boundingBox();
    await page.mouse.move(x + 0.3 * width, y + 40);
    await page.mouse.down();
    await page.mouse.move(x + 0.45 * width, y + 40, { steps: 3 });
    await newData(page);
    await page.mouse.move(x + 0.6 * width, y + 40, { steps: 3 });
    await page.mouse.up();
    await page.mouse.move(0, 0);
    await chart.locator(".plot").focus();
    await page.keyboard.press("Home");
    const place = await chart.locator(".place").innerText();
    expect(Number(/step (\d+)/.exec(place)[1])).toBeGreaterThan(2);
    await newData(page);
    expect(await chart.locator(".place").innerText()).toBe(place);
  });

  test("rollouts and problems follow, also across a restart of the server", async () => {
    trainMeanwhile("followed");
    const [rollouts, problems] = [
      await open("id=followed&tab=rollouts"),
      await open("id=followed&tab=problems"),
    ];
    const numberIn = async (locator) => Number(/Step (\d+)/.exec(await locator.innerText())?.[1] ?? 0);
    const newest = async () => [
      await numberIn(rollouts.locator(".group h2").first()),
      await numberIn(problems.locator(".problem").first()),
    ];
    const before = await newest();
    await dashboard.close();
    await shows(rollouts, "is not answering");
    dashboard = await view({ paths: runs, port: Number(new URL(dashboard.url).port) });
    await expect
      .poll(async () => (await newest()).every((step, index) => step > before[index] + 10), patiently)
      .toBe(true);
    expect(faults.splice(0).filter((fault) => !fault.includes("net::ERR"))).toEqual([]);

    await rollouts.mouse.wheel(0, 600);
    await shows(rollouts, /newer steps?: show the newest/);
    const held = await newest();
    await newData(rollouts);
    expect((await newest())[0]).toBe(held[0]);
  });

  test("another tab and back keeps the filter and the place, and matches are marked", async () => {
    const page = await open("id=partial&tab=rollouts");
    await page.getByLabel("Text", { exact: true }).fill("1");
    await page.locator(".prompt .found").first().waitFor();
    await page.getByText("Show more").click();
    await expect.poll(() => page.locator(".group").count(), patiently).toBeGreaterThan(8);
    await page.locator(".group").last().getByText("This problem at every step").scrollIntoViewIfNeeded();
    await sleep(200);
    const [groups, offset] = [await page.locator(".group").count(), await page.evaluate(() => scrollY)];
    await page.locator(".group").last().getByText("This problem at every step").click();
    await shows(page, "Only training row");
    await page.goBack();
    await expect.poll(() => page.locator(".group").count(), patiently).toBe(groups);
    await expect.poll(() => page.evaluate(() => scrollY), patiently).toBe(offset);
    await tab(page, "Config");
    await page.getByLabel("Text", { exact: true }).waitFor({ state: "detached" });
    await tab(page, "Rollouts");
    await expect.poll(() => page.getByLabel("Text", { exact: true }).inputValue(), patiently).toBe("1");
    await page.getByLabel("Look in").selectOption("completions");
    await expect.poll(() => page.locator(".prompt .found").count(), patiently).toBe(0);
    await page.locator(".completion .found").first().waitFor();
  });

  test("it waits for the first run, and a second does not move the reader", async () => {
    const cwd = scratch();
    const { child, output } = startRlvr(["view", "--port", "0"], { cwd });
    onTestFinished(() => void child.kill());
    await until(() => output.stdout.includes("http"));
    const page = await openPage(output.stdout.trim(), "");
    await shows(page, "There is nothing here yet");
    await train({ ...small, steps: 1, out: join(cwd, "runs/first") });
    await page.getByRole("heading", { name: "first" }).waitFor();
    await train({ ...small, steps: 2, out: join(cwd, "runs/second") });
    await page.locator(".side").getByText("second").waitFor();
    expect(await page.locator("h1").innerText()).toBe("first");
    await tab(page, "Curves");
    await page.getByLabel("Overlay a run").selectOption("second");
    expect(await card(page, "Is the gap more than noise?").innerText()).toContain("No clear change");
  });
});
