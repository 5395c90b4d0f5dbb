import { expect, test, vi } from "vitest";
import { readProblems } from "../../src/evaluate/report/files.js";
import { evaluate, sample } from "../../src/index.js";
import { dataFile, jsonLines } from "../support/data-file.js";
import { mockEndpoint } from "../support/mock-endpoint.js";
import { everythingIn, halfRight, measured, newOut, questions } from "./support.js";

const common = { data: questions(6), rewards: ["math"] };

test("more samples are added to the stored ones, and another verifier needs no server", async () => {
  const server = await mockEndpoint(halfRight);
  const data = dataFile("rows.jsonl", jsonLines(questions(6)));
  const first = await evaluate({ ...common, data, endpoint: server.url, samples: 2, ...newOut() });
  expect(first).toMatchObject({
    accuracy: 0.5,
    source: "endpoint",
    generated: { completions: 18, tokens: 54 },
  });
  const more = await evaluate({ out: first.out, samples: 4 });
  expect(server.requests).toHaveLength(30);
  const whole = await evaluate({ ...common, data, endpoint: server.url, samples: 4, ...newOut() });
  expect(measured(more)).toEqual(measured(whole));

  server.stop();
  const again = await evaluate({ out: first.out, rewards: [({ completion }) => completion.endsWith(" 2")] });
  expect(again).toMatchObject({ accuracy: 1 / 6, generated: { completions: 0 } });
});

test("a folder refuses samples that were made another way", async () => {
  const { url } = await mockEndpoint(halfRight);
  const config = { ...common, endpoint: url, ...newOut() };
  await evaluate(config);
  await expect(evaluate({ ...config, system: "Be brief." })).rejects.toThrow("system was unset");
  await expect(evaluate({ ...config, data: questions(5) })).rejects.toThrow("prompts was");
  await expect(sample(config)).rejects.toThrow("belongs to rlvr eval");
  const corrected = questions(6).map((row) => ({ ...row, answer: "0" }));
  expect(await evaluate({ ...config, data: corrected })).toMatchObject({
    accuracy: 1 / 6,
    generated: { completions: 0 },
  });
});

test("an answer is forced at each budget, through a stop string", async () => {
  // It knows the answer once it has written "therefore", its fourth word of six.
  const { url } = await mockEndpoint(({ question, start }) => {
    const number = question.slice(1);
    if (!start) return `let us see therefore surely \\boxed{${number}}`;
    return ` ${start.includes("therefore") ? number : 99}.\nOr else 77`;
  });
  const config = { ...common, endpoint: url, budgets: [2, 4, 8], stop: "\n\n", ...newOut() };
  const { budgets } = (await evaluate(config)).model;
  expect(
    budgets.map(({ accuracy, unforced, forced, cost }) => [accuracy.value, unforced, forced, cost]),
  ).toEqual([
    [0, 0, 1, 2 + 4],
    [1, 0, 1, 4 + 4],
    [1, 1, 0, 6],
  ]);
});

test("a gain that a larger cap gives the baseline too is format, and another set shows what was lost", async () => {
  const answer = ({ question, body }) => {
    const number = question.slice(1);
    if (question.startsWith("r")) return body.model === "base" ? number : "99";
    return `${body.model === "base" ? "well now let us see " : ""}\\boxed{${number}}`;
  };
  const { url } = await mockEndpoint(answer, { models: ["base", "tuned"] });
  await expect(evaluate({ ...common, endpoint: url, ...newOut() })).rejects.toThrow("several models");
  const other = questions(8).map((row) => ({ ...row, prompt: `r${row.answer}` }));
  const { findings } = await evaluate({
    ...{ ...common, data: questions(8), evalData: { other }, maxTokens: 4, ...newOut() },
    ...{ endpoint: url, model: "tuned", baseline: { url, model: "base" } },
  });
  expect(findings[1].answer).toMatch(/^At most 100% .*Allowed 16 tokens.*cap accounts for \+100\.0 points/);
  expect(findings.at(-1).answer).toContain("On other, accuracy fell, from 100.0% to 0.0%");
});

test("prompt settings reach the server, and its reasoning comes back in tags", async () => {
  const server = await mockEndpoint(() => ({ text: "0", message: { reasoning_content: "maybe 5" } }));
  const config = { ...common, data: questions(1), endpoint: server.url };
  const { out } = await evaluate({
    ...config,
    system: "Add.",
    examples: [{ prompt: "a", answer: "b" }],
    ...newOut(),
  });
  expect(server.requests[0].body.messages.map(({ content }) => content)).toEqual(["Add.", "a", "b", "q0"]);
  expect(readProblems(out)[0].model.greedy).toMatchObject({ text: "<think>maybe 5</think>0", correct: true });
  await evaluate({ ...config, chatTemplate: false, ...newOut() });
  expect(server.requests[1].body.prompt).toBe("q0");
});

test("it waits out a restart, and says so if another model came back", async () => {
  let model = "first";
  const server = await mockEndpoint((asked) => {
    if (server.requests.length === 4) server.stop();
    return { text: halfRight(asked), model };
  });
  const onProgress = (message) => {
    if (!message.startsWith("Trying again") || model !== "first") return;
    model = "second";
    server.restart();
  };
  const report = await evaluate({
    ...common,
    endpoint: { url: server.url, concurrency: 1 },
    onProgress,
    ...newOut(),
  });
  expect(report).toMatchObject({ accuracy: 0.5, generated: { completions: 6 } });
  expect(report.warnings.join()).toContain("several models (first, second)");
});

test("a request that fails for good is no wrong answer, and the rest is kept", async () => {
  let isBroken = true;
  const { url } = await mockEndpoint((asked) =>
    isBroken && asked.question === "q4" ? { status: 400, error: "too long" } : halfRight(asked),
  );
  const config = { ...common, endpoint: { url, concurrency: 1 }, ...newOut() };
  await expect(evaluate(config)).rejects.toMatchObject({
    name: "RunError",
    message: expect.stringContaining("too long"),
  });
  isBroken = false;
  expect(await evaluate(config)).toMatchObject({ accuracy: 0.5, generated: { completions: 2 } });
});

test("a key goes to its own server, and into no file or message", async () => {
  const key = "made-up-key-0123456789";
  vi.stubEnv("MOCK_KEY", key);
  const echoing = await mockEndpoint((asked) => `${asked.headers.authorization} ${halfRight(asked)}`);
  const other = await mockEndpoint(halfRight);
  const config = { ...common, endpoint: echoing.url, apiKeyEnv: "MOCK_KEY" };
  const report = await evaluate({ ...config, baseline: other.url, ...newOut() });
  const sampled = await sample({ ...config, samples: 1, ...newOut() });
  expect(echoing.requests[0].headers.authorization).toBe(`Bearer ${key}`);
  expect(other.requests.map(({ headers }) => headers.authorization)).toEqual(Array(6).fill(undefined));
  expect(everythingIn(report.out) + everythingIn(sampled.out) + JSON.stringify(report)).not.toContain(key);

  const refusing = await mockEndpoint(({ headers }) => ({
    status: 401,
    error: `bad ${headers.authorization}`,
  }));
  for (const [wrong, message] of [
    [{ endpoint: refusing.url }, "--api-key-env"],
    [{ apiKeyEnv: key }, "not the key"],
    [{ endpoint: `${other.url}?api_key=${key}` }, "no key or password"],
    [{ baseline: other.url.replace("//", `//user:${key}@`) }, "no key or password"],
  ]) {
    const error = await evaluate({ ...config, ...wrong, ...newOut() }).catch((thrown) => thrown);
    expect(error.message).toContain(message);
    expect(error.message).not.toContain(key);
  }
});

test("a server's own top-k and penalties are turned off, and a seed that it refuses is left out", async () => {
  const refusal = { status: 400, error: { message: 'Unknown name "seed"' } };
  const server = await mockEndpoint(({ body, question }) => ("seed" in body ? refusal : question.slice(1)), {
    software: "sglang",
  });
  expect((await evaluate({ ...common, endpoint: server.url, samples: 2, ...newOut() })).accuracy).toBe(1);
  expect(server.requests.at(-1).body).toMatchObject({ top_p: 1, top_k: -1, min_p: 0, repetition_penalty: 1 });
});

test("a server is shown a row's tools, its calls are graded, and other tools need new samples", async () => {
  const call = { function: { name: "tide", arguments: "{}" } };
  const { url, requests } = await mockEndpoint(() => ({ text: "", message: { tool_calls: [call] } }));
  const rowWith = (description) => ({
    prompt: "High tide?",
    tools: [{ name: "tide", description, parameters: { type: "object" } }],
    expected_calls: [{ name: "tide", arguments: {} }],
  });
  const config = { endpoint: url, rewards: ["tool-call"], ...newOut() };
  expect((await evaluate({ ...config, data: [rowWith("Times of tides")] })).accuracy).toBe(1);
  expect(requests[0].body.tools).toMatchObject([{ function: { description: "Times of tides" } }]);
  await expect(evaluate({ ...config, data: [rowWith("Heights of tides")] })).rejects.toThrow(/prompts/);
});
