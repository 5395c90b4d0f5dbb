// The dashboard in real Chromium, on what the real commands write.
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { train } from "../../src/api/train.js";
import { evaluate } from "../../src/index.js";
import { percent } from "../../src/stats/figures.js";
import { type Dashboard, view } from "../../src/web/view.js";
import { rlvr, scratch } from "../support/cli.js";
import { card, checkLook, openPage, patiently, shows, tab } from "../support/dashboard-page.js";
import { lettersFile, trainGuesser } from "../support/letters.js";
import { tinyStudy } from "../support/study.js";
import { markup, publishedPairs, writeRun } from "../support/written-run.js";

const runs = scratch();
let dashboard: Dashboard;
let config: Record<string, unknown>;

beforeAll(async () => {
  const sizes = {
    evalSize: 80,
    maxTokens: 3,
    learningRate: 3e-3,
    promptsPerStep: 6,
    groupSize: 6,
    evalEvery: 10,
  };
  // The guesser was trained on the usual prompts, and a comparison on those would be invalid.
  const data = lettersFile((row, index) => ({ ...row, prompt: `${400 + index}${row.prompt.at(-1)}` }));
  config = { model: await trainGuesser(), data, rewards: ["exact"], ...sizes };
  const credit = [
    { start: 0, end: 9, advantage: 0.75 },
    { start: 9, end: markup.length, advantage: -0.25 },
  ];
  const hostile = {
    completion: markup,
    prompt: markup,
    expected: markup,
    credit,
    terms: { [markup]: { score: 0, reason: markup } },
  };
  await writeRun(join(runs, "written"), {
    heldOut: publishedPairs,
    config: { system: markup },
    edit: ({ step, group }, place) => (step === 2 && group + place === 0 ? hostile : undefined),
  });
  dashboard = await view({ paths: runs, port: 0 });
});
afterAll(() => dashboard?.close());

const open = (hash: string, options = {}, address = dashboard.url) => openPage(address, hash, options);

describe("on real runs", () => {
  test("it follows training, and ends on the answer that training gave", async () => {
    const page = await open("id=live");
    const onStep = async ({ step }) => {
      if (step === 3) await shows(page, "Too early to say.");
      if (step === 12) await shows(page, "Running, 12 of 30 steps");
    };
    const { comparisons } = await train({ ...config, steps: 30, out: join(runs, "live"), onStep });
    await shows(page, "Finished, 30 steps");
    const answer = await page.locator(".answer").innerText();
    for (const part of ["It improved.", percent(comparisons[0].before), percent(comparisons[0].after)]) {
      expect(answer).toContain(part);
    }
    await checkLook(page, "overview");
    await tab(page, "Rewards");
    await card(page, "Each term").getByRole("rowheader", { name: "exact" }).waitFor();
    await checkLook(page, "rewards");
  });

  test("runs are overlaid, with what differs between them", async () => {
    await train({ ...config, steps: 4, learningRate: 1e-4, algorithm: "grpo", out: join(runs, "other") });
    const page = await open("id=live&tab=curves", { colorScheme: "dark" });
    await page.getByLabel("Overlay a run").selectOption("other");
    const differences = await card(page, "What differs").innerText();
    expect(differences).toMatch(/learningRate\s+0\.003\s+0\.0001/);
    expect(differences).not.toContain("groupSize");
    for (const title of ["Held-out accuracy", "Reward by term", "Entropy", "Completion length", "Speed"]) {
      expect(await card(page, title).locator(".key").innerText()).toMatch(/live.*other/s);
    }
    await card(page, "KL divergence").locator(".plot").waitFor();
    await page.getByLabel("Remove other").click();
    await card(page, "What differs").waitFor({ state: "detached" });
    await checkLook(page, "curves-dark");
  });

  test("an evaluation shows pass@k and reliability, and its problems", async () => {
    const report = await evaluate({
      model: join(runs, "live"),
      samples: 8,
      generalText: false,
      longMaxTokens: 4,
    });
    const page = await open("id=live&tab=evaluation");
    const key = await card(page, "pass@k").locator(".key").innerText();
    const { before, after } = report.comparison.sampled.passAtK.at(-1);
    expect(key.replace(/\s/g, "")).toContain(`baseline${percent(before)}model${percent(after)}`);
    await card(page, "Reliability diagram").waitFor();
    await checkLook(page, "evaluation");
    await page.getByText("See this evaluation's problems").click();
    await page.getByRole("button", { name: `Gained ${report.comparison.accuracy.gained}` }).click();
    await page.locator('[aria-pressed="true"]', { hasText: "Gained" }).waitFor();
    await expect
      .poll(() => page.locator(".problem").first().innerText(), patiently)
      .toMatch(/Baseline\s+✗ Wrong.*Model\s+✓ Right/s);
  });

  test("a study shows its forest plot, and leads to its cells", async () => {
    const { file } = tinyStudy({ seeds: 2 });
    const { stdout } = await rlvr(["study", file, "--out", join(runs, "study"), "--json"]);
    const [contrast] = JSON.parse(stdout).contrasts;
    const page = await open("id=study");
    const row = card(page, "Forest plot").locator(".row").first();
    expect(await row.innerText()).toContain("shaped less plain");
    expect(await row.locator("b").last().innerText()).toContain(Math.abs(100 * contrast.value).toFixed(1));
    await expect.poll(() => row.locator(".seed").count(), patiently).toBe(2);
    await checkLook(page, "study");
    await tab(page, "Cells");
    await page.getByText("Overlay the arms' curves").click();
    expect(await card(page, "What differs").innerText()).toContain("rewards.1.weight");
  });

  test("a run of stages shows each against the base", async () => {
    const stages = [
      { name: "warm", steps: 3 },
      { name: "rl", steps: 6 },
    ];
    const { comparisons } = await train({ ...config, stages, out: join(runs, "staged") });
    const page = await open("id=staged");
    expect(await page.locator(".answer").innerText()).toContain(percent(comparisons[0].after));
    await checkLook(page, "stages");
    await card(page, "Stages").getByRole("link", { name: "warm" }).click();
    await shows(page, "Finished, 3 steps");
  });
});

describe("on a run whose contents are known", () => {
  test("it works by keyboard alone", async () => {
    const page = await open("id=written");
    await shows(page, "No clear change.");
    const reach = async (name: RegExp) => {
      const focused = () =>
        page.evaluate(() => document.activeElement.ariaLabel ?? document.activeElement.textContent);
      for (let presses = 0; !name.test(await focused()); presses++) {
        expect(presses, `Tab never reached ${name}`).toBeLessThan(60);
        await page.keyboard.press("Tab");
      }
    };
    const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
    const light = await background();
    await reach(/^Dark theme$/);
    await page.keyboard.press("Enter");
    expect(await background()).not.toBe(light);
    await reach(/^Training reward: /);
    await card(page, "Training reward").locator("canvas").waitFor();
    for (const key of ["Home", "ArrowRight"]) await page.keyboard.press(key);
    const reading = async () =>
      (await card(page, "Training reward").locator(".key").innerText()).replace(/\s/g, "");
    await expect.poll(reading, patiently).toBe("reward0.4step2");
    await reach(/^Rollouts$/);
    await page.keyboard.press("Enter");
    await shows(page, "Step 5, group 1");
    await reach(/^Step$/);
    await page.keyboard.type("3");
    await page.getByText("Step 5, group 1").waitFor({ state: "detached" });
    await expect
      .poll(() => page.locator(".group h2").allInnerTexts(), patiently)
      .toEqual([1, 2, 3].map((group) => `Step 3, group ${group}`));
  });

  test.each(["served", "exported"])("completions stay text when %s", async (how) => {
    const out = join(scratch(), "report.html");
    const address =
      how === "served" ? dashboard.url : pathToFileURL((await view({ paths: runs, out })).file).href;
    const page = await open("id=written&tab=rollouts", { offline: how === "exported" }, address);
    await page.getByLabel("Text", { exact: true }).fill("onerror");
    await shows(page, "There are no more.");
    const attempt = page.locator(".attempt", { has: page.locator("mark") });
    expect(await attempt.locator("pre").textContent()).toBe(markup);
    expect(await attempt.locator("mark").evaluateAll((marks) => marks.map(({ title }) => title))).toEqual([
      "advantage +0.75",
      "advantage −0.25",
    ]);
    expect(await page.locator(".findings").last().innerText()).toContain("line 4: false-equality");
    await checkLook(page, `rollouts-${how}`);
    expect(await page.locator("img").count()).toBe(0);
    await tab(page, "Config");
    // The rollouts hold the same markup, so they must have gone first.
    await attempt.waitFor({ state: "detached" });
    await shows(page, markup);
    await tab(page, "Problems");
    await page.getByRole("button", { name: "Lost 78" }).click();
    await shows(page, "1 to 20 of 78");
    expect(await page.locator(".problem").first().innerText()).toMatch(
      /What is 100 plus 2.*ANSWER 102.*ANSWER 0/s,
    );
    expect(await page.title()).toBe("written · Problems · rlvr");
  });

  test.each([
    ["", ".forest"],
    ["id=written", ".answer"],
    ["id=written&tab=rollouts", ".group"],
    ["id=written&tab=problems", ".problem"],
    ["id=written&tab=rewards", "table"],
  ])("it fits a phone at #%s", async (hash, selector) => {
    const page = await open(hash, { viewport: { width: 380, height: 760 }, colorScheme: "dark" });
    await page.locator(selector).first().waitFor();
    await checkLook(page, `narrow-${hash.replace(/\W+/g, "-")}`);
  });
});
