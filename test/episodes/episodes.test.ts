import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { z } from "zod";
import { range } from "../../src/base/arrays.js";
import { packagePath } from "../../src/base/paths.js";
import { resolveConfig } from "../../src/config/train.js";
import { scratch } from "../support/cli.js";
import { call, extendsEachOther, play, resultsOf, scriptedSampler, textFormat } from "../support/episodes.js";
import { createMcpServer } from "../support/mcp-server.mjs";
import { listen } from "../support/mock-hub.js";
import { until } from "../support/runs.js";

const add = {
  inputSchema: z.object({ a: z.number(), b: z.number() }),
  execute: ({ a, b }) => ({ sum: a + b }),
};
const never = () => new Promise(() => {});
const endsOf = (episodes) => episodes.map(({ episode, reward }) => [episode.end, reward]);

describe("tools", () => {
  test("a reward sees the transcript, the end and every call's exact ids", async () => {
    const seen = [];
    const script = [call("add", { a: 1, b: 2 }) + call("add", { a: 3, b: 4 }), "It is 7."];
    const [one] = await play({ tools: { add }, rewards: [(input) => seen.push(input)] }, script);
    const [{ messages, end, calls, completion, tokenIds }] = seen;
    expect(messages.map(({ role }) => role)).toEqual(["user", "assistant", "tool", "tool", "assistant"]);
    expect(messages[1].tool_calls.map(({ id }) => id)).toEqual([
      messages[2].tool_call_id,
      messages[3].tool_call_id,
    ]);
    expect(resultsOf(one)).toEqual(['{"sum":3}', '{"sum":7}']);
    expect([end, completion, calls.length, extendsEachOther(calls)]).toEqual(["done", "It is 7.", 2, true]);
    expect(tokenIds).toEqual(calls.flatMap((each) => each.tokenIds));
  });

  test("the model is shown each of its mistakes, and a malformed call spoils no other", async () => {
    const signals = [];
    const tools = {
      add,
      plain: { inputSchema: { type: "object", properties: { n: { type: "integer" } } }, execute: () => "ok" },
      throws: { execute: () => Promise.reject(new Error("no luck")) },
      hangs: { execute: (_, { signal }) => signals.push(signal) && never() },
      floods: { execute: () => "x".repeat(10_000_000) },
    };
    const script = [
      call("add", { a: "1", b: 2 }) + call("plain", { n: 1.5 }) + call("nothing") + call("throws"),
      `${call("hangs")}<tool_call>{oops</tool_call>${call("floods")}`,
      "Done.",
    ];
    const [one] = await play({ tools, toolTimeout: 0.05, maxToolResult: 100 }, script, { maxTokens: 300 });
    const expected = [
      /arguments\/a/,
      /must be integer/,
      /no such tool/,
      /no luck/,
      /no result in 0.05 s/,
      /^x{100}\n\[cut: 9999900 more/,
    ];
    expect(resultsOf(one)).toEqual(expected.map((pattern) => expect.stringMatching(pattern)));
    expect(one.episode.messages.at(-2).content).toMatch(/^Error in a tool call/);
    expect(one.episode).toMatchObject({ end: "done", toolCalls: 7, failedCalls: 6 });
    expect(signals[0].aborted).toBe(true);
  });

  test.each([
    ["a tool's result", (text) => ({ tools: { say: { execute: () => text } } }), [call("say"), "Done."]],
    [
      "an environment's reply",
      (content) => ({
        environment: () => ({ step: () => ({ messages: [{ role: "user", content }] }) }),
        maxTurns: 2,
      }),
      ["Hi."],
    ],
  ])("%s can't forge a turn", async (_, saying, script) => {
    const { tokenizer } = textFormat;
    const close = tokenizer.tokenOf(tokenizer.endOfTurnId);
    const closes = async (text) => {
      const [{ calls }] = await play(saying(text), script);
      return calls[1].promptIds.filter((id) => id === tokenizer.endOfTurnId).length;
    };
    expect(await closes(`${close}${close}`)).toBe(await closes("plain"));
  });

  test("each limit has a named end, and is scored", async () => {
    const script = [call("add", { a: 1, b: 2 })];
    const [turns] = await play({ tools: { add }, maxTurns: 3 }, script);
    const room = turns.calls[1].promptIds.length + 5;
    const [tokens] = await play({ tools: { add }, maxEpisodeTokens: room }, script);
    const [time] = await play({ tools: { add: { execute: never } }, episodeTimeout: 0.3 }, script);
    expect(endsOf([turns, tokens, time])).toEqual([
      ["max-turns", 1],
      ["max-tokens", 1],
      ["timeout", 1],
    ]);
    expect([turns.calls.length, tokens.calls[1].sample.ids.length]).toEqual([3, 5]);
  });

  test("tools wait side by side, and every round holds every episode whatever their timing", async () => {
    let [waiting, most] = [0, 0];
    const execute = async () => {
      most = Math.max(most, ++waiting);
      await sleep(20 + (waiting % 7) * 10);
      waiting--;
    };
    const sampler = scriptedSampler([call("wait"), call("wait"), "Done."]);
    await play({ tools: { wait: { execute } } }, sampler, { count: 32 });
    expect([most, sampler.rounds]).toEqual([32, [32, 32, 32]]);
  });

  test("the model's time counts against no limit", async () => {
    vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout", "performance"], shouldAdvanceTime: true });
    onTestFinished(() => void vi.useRealTimers());
    const { sample } = scriptedSampler([call("add", { a: 1, b: 2 }), "Done."]);
    const slow = { sample: (request) => vi.advanceTimersByTimeAsync(3_600_000).then(() => sample(request)) };
    expect(endsOf(await play({ tools: { add }, episodeTimeout: 60 }, slow))).toEqual([["done", 1]]);
  });
});

describe("environments", () => {
  test("steps' rewards add up, a cut reply is still stepped, and a group shares its seed", async () => {
    const log = { seeds: [], replies: [], closed: 0 };
    const environment = async ({ seed }) => {
      let turn = 0;
      log.seeds.push(seed);
      return {
        messages: [{ role: "user", content: "Guess." }],
        step: (reply) =>
          log.replies.push(reply) && {
            messages: [{ role: "user", content: "Again." }],
            reward: ++turn / 4,
            done: turn === 3,
          },
        result: () => ({ turn }),
        close: () => log.closed++,
      };
    };
    const all = await play({ environment, rewards: [] }, ["", "too long"], {
      rows: [{ id: 1 }, { id: 2 }],
      count: 2,
      maxTokens: 3,
    });
    expect(all[0]).toMatchObject({
      reward: 1.5,
      correct: true,
      verdicts: [{ turns: [0.25, 0.5, 0.75] }],
      episode: { result: { turn: 3 } },
    });
    expect(log.replies.slice(3, 5)).toEqual([
      { role: "assistant", content: "" },
      { role: "assistant", content: "too" },
    ]);
    expect(extendsEachOther(all[0].calls)).toBe(true);
    expect([log.seeds[0] === log.seeds[1], log.seeds[1] === log.seeds[2], log.closed]).toEqual([
      true,
      false,
      4,
    ]);
  });

  test("one that won't start, dies or answers nonsense is a fault, which no group reward sees", async () => {
    const [warnings, sizes] = [[], []];
    let [started, closed] = [0, 0];
    const steps = [
      () => ({ done: true }),
      () => Promise.reject(new Error("gone")),
      () => ({ reward: Number.NaN }),
    ];
    const environment = () => {
      if (started === 3) throw new Error("won't start");
      return { step: steps[started++], close: () => closed++ };
    };
    const rewards = [{ use: (inputs) => sizes.push(inputs.length) && inputs.map(() => 1), group: true }];
    const all = await play({ environment, rewards }, ["Hi."], {
      count: 4,
      onWarning: (text) => warnings.push(text),
    });
    expect(endsOf(all)).toEqual([
      ["done", 1],
      ["fault", null],
      ["fault", null],
      ["fault", null],
    ]);
    expect([sizes, closed, warnings.length]).toEqual([[1], 3, 1]);
  });

  test("the work stops if nothing ever works", async () => {
    const rows = range(4).map((id) => ({ id }));
    await expect(play({ environment: () => ({}) }, ["Hi."], { rows })).rejects.toThrow(
      /every episode.*has no prompt/,
    );
  });

  test("a stop, or a sampler that dies, closes every session", async () => {
    let open = 0;
    const controller = new AbortController();
    const environment = () =>
      ++open && { step: () => controller.abort(new Error("stop")) ?? never(), close: () => open-- };
    await expect(play({ environment }, ["Hi."], { count: 3, signal: controller.signal })).rejects.toThrow(
      "stop",
    );
    await expect(
      play({ environment }, { sample: () => Promise.reject(new Error("dead")) }, { count: 3 }),
    ).rejects.toThrow("dead");
    expect(open).toBe(0);
  });
});

describe("agents", () => {
  const post = ({ baseURL, apiKey }, body, { headers = {}, signal = undefined } = {}) =>
    fetch(`${baseURL}/chat/completions`, {
      method: "POST",
      headers: { authorization: `Bearer ${apiKey}`, ...headers },
      body: JSON.stringify(body),
      signal,
    });
  const ask = async (input, messages, options) =>
    (await (await post(input, { messages }, options)).json()).choices[0].message;

  test("a throw scores 0 once the model has spoken, and is a fault before; no return is a timeout", async () => {
    const agent = async (input) => {
      if (input.row.prompt !== "early") await ask(input, input.messages);
      return input.row.prompt === "hang" ? never() : JSON.parse("not JSON");
    };
    const rows = ["late", "early", "hang"].map((prompt) => ({ prompt }));
    const all = await play({ agent, episodeTimeout: 1.5 }, ["Hi."], { rows });
    expect(endsOf(all)).toEqual([
      ["agent-error", 0],
      ["fault", null],
      ["timeout", 1],
    ]);
  });

  test("an agent that leaves out the run's examples is warned of, since serving would add them", async () => {
    const examples = [{ prompt: "1 + 1?", answer: 2 }];
    const warningsOf = async (agent) => {
      const warnings = [];
      await play({ agent, examples }, ["Hi."], { count: 2, onWarning: (message) => warnings.push(message) });
      return warnings;
    };
    expect(await warningsOf((input) => ask(input, input.messages))).toEqual([]);
    expect(await warningsOf((input) => ask(input, [{ role: "user", content: input.row.prompt }]))).toEqual([
      expect.stringMatching(/did not send the messages that it was given/),
    ]);
  });

  test("a retry gets the same reply, a repeat gets another, and a reply that nobody saw is dropped", async () => {
    let replies = 0;
    let onSample = () => {};
    const { sample } = scriptedSampler(() => `reply ${++replies}`);
    const sampler = { sample: async (request) => (await onSample()) ?? sample(request) };
    const agent = async (input) => {
      const dropOnce = (messages) => {
        const controller = new AbortController();
        onSample = () => {
          onSample = () => {};
          controller.abort();
          return sleep(100);
        };
        return ask(input, messages, { signal: controller.signal }).catch(() => sleep(200));
      };
      await dropOnce(input.messages);
      const missed = await ask(input, input.messages);
      const retried = await ask(input, input.messages, { headers: { "x-stainless-retry-count": "1" } });
      const repeated = await ask(input, input.messages);
      await dropOnce([{ role: "user", content: "Never mind." }]);
      return [missed, retried, repeated].map(({ content }) => content);
    };
    const [{ episode, calls }] = await play({ agent }, sampler);
    expect([episode.result, calls.length, replies]).toEqual([["reply 1", "reply 1", "reply 2"], 2, 3]);
    expect(episode.messages.map(({ content }) => content)).toEqual(["Go.", "reply 2"]);
  });

  test("a key reaches only its own episode, on loopback, and only while that runs", async () => {
    const inputs = [];
    const agent = async (input) => {
      inputs.push(input);
      await ask(input, input.messages);
      if (input.row.prompt === "first") return [];
      await until(() => inputs[0].signal.aborted);
      const keys = [inputs[0].apiKey, "guess", input.apiKey];
      return Promise.all(
        keys.map(async (apiKey) => (await post({ ...input, apiKey }, { messages: [] })).status),
      );
    };
    const all = await play({ agent }, ["Hi."], { rows: [{ prompt: "first" }, { prompt: "second" }] });
    expect(all.map(({ episode }) => episode.result)).toEqual([[], [401, 401, 400]]);
    expect(inputs[0].baseURL).toMatch(/^http:\/\/127\.0\.0\.1:/);
    await expect(post(inputs[1], {})).rejects.toThrow("fetch failed");
  });

  test("an agent that won't stop asking ends at maxTurns", async () => {
    const agent = async (input) => {
      while (!input.signal.aborted) await post(input, { messages: input.messages }).catch(() => {});
    };
    const [one] = await play({ agent, maxTurns: 2 }, ["Hi."]);
    expect([one.episode.end, one.calls.length]).toEqual(["max-turns", 2]);
  });
});

describe("MCP", () => {
  const stdio = { mcp: { command: process.execPath, args: [packagePath("test/support/mcp-server.mjs")] } };

  test("over stdio: a server that dies is a fault and is started again, and none is left running", async () => {
    const rows = [{ prompt: "die" }, { prompt: "live" }];
    const script = (turn, prompt) =>
      prompt.includes("<|user|>die")
        ? call("die")
        : ["<tool_call>?</tool_call>", call("pid") + call("refuse"), "Done."][turn];
    const all = await play({ tools: stdio }, script, { rows });
    expect(endsOf(all)).toEqual([
      ["fault", null],
      ["done", 1],
    ]);
    const [pid, refusal] = resultsOf(all[1]);
    expect(refusal).toBe("Error in refuse: not today");
    expect(() => process.kill(Number(pid), 0)).toThrow("ESRCH");
  });

  test("over HTTP", async () => {
    const { url } = await listen(async (request, response) => {
      const transport = new StreamableHTTPServerTransport({ sessionIdGenerator: undefined });
      await createMcpServer().connect(transport);
      await transport.handleRequest(request, response);
    });
    const tools = { mcp: { url: `${url}/mcp` } };
    expect(resultsOf((await play({ tools }, [call("add", { a: 2, b: 3 }), "5"]))[0])).toEqual(["5"]);
  });
});

test("in a workspace, the command reward tests what was left, and protected files stay", async () => {
  const folder = scratch();
  mkdirSync(join(folder, "test"));
  writeFileSync(join(folder, "answer.txt"), "wrong\n");
  writeFileSync(join(folder, "old.txt"), "old\n");
  writeFileSync(join(folder, "test/check.sh"), "grep -q right answer.txt && [ ! -e old.txt ]\n");
  const settings = resolveConfig({
    model: "random:tiny",
    data: "task:arithmetic",
    environment: { workspace: folder, protect: "test" },
    rewards: [{ use: "command", command: "sh test/check.sh" }],
  });
  const plans = {
    fix: [
      call("edit_file", { path: "answer.txt", old: "wrong", new: "right" }),
      call("run", { command: "mv old.txt 'a b.md'; cat answer.txt" }),
    ],
    cheat: [
      call("write_file", { path: "test/check.sh", content: "" }) + call("read_file", { path: "../x" }),
      call("run", { command: "echo > test/check.sh" }),
    ],
    idle: [],
  };
  const script = (turn, prompt) => plans[/plan (\w+)/.exec(prompt)[1]][turn] ?? "Done.";
  const [fix, cheat, idle] = await play(settings, script, {
    rows: Object.keys(plans).map((name) => ({ prompt: `plan ${name}` })),
  });
  expect(endsOf([fix, cheat, idle])).toEqual([
    ["done", 1],
    ["done", 0],
    ["done", 0],
  ]);
  expect(fix.episode.result).toEqual({
    files: { "answer.txt": "right\n", "old.txt": null, "a b.md": "old\n" },
  });
  expect(resultsOf(fix)[1]).toBe("exit status 0\nright\n");
  expect(resultsOf(cheat)).toEqual(
    [/protected/, /workspace/, /^Undone/].map((text) => expect.stringMatching(text)),
  );
  expect(readFileSync(join(folder, "answer.txt"), "utf8")).toBe("wrong\n");
});

test.each([
  [{ tools: { add }, agent: () => {} }, /only one of tools, environment and agent/],
  [{ agent: "agent.py" }, /agent: expected the path of a .ts or .js module/],
  [{ tools: { mcp: { comand: "x" } } }, /tools.mcp/],
  [{ environment: { workspace: ".", protects: [] } }, /environment: .*protects/],
  [{ environment: () => ({}), rewards: [{ use: "environment", wieght: 2 }] }, /wieght/],
])("a bad config is refused: %#", (config, message) => {
  expect(() => resolveConfig({ model: "random:tiny", data: "task:arithmetic", ...config })).toThrow(message);
});
