// Trackers that fail. test/slow/mlflow.test.ts has one that works.
import { afterEach, expect, test, vi } from "vitest";
import { train } from "../../src/index.js";
import { scratch } from "../support/cli.js";
import { listen } from "../support/mock-hub.js";

const config = {
  model: "random:tiny",
  data: "task:arithmetic",
  algorithm: "sft",
  steps: 2,
  evalEvery: 0,
} as const;
afterEach(() => vi.unstubAllEnvs());

test.each([
  [
    "refuses the token",
    (request, response) => response.writeHead(401).end(request.headers.authorization),
    /401 Bearer \*\*\*/,
  ],
  ["is something else", (_, response) => response.end("<html>"), /does not answer as an MLflow server/],
  ["hangs up", (request) => request.destroy(), /could not be reached/],
])("a run finishes although its tracker %s", async (_, answer, reason) => {
  vi.stubEnv("MLFLOW_TRACKING_TOKEN", "the-secret");
  const { url } = await listen(answer);
  const warnings = [];
  const run = await train({ ...config, out: scratch(), mlflow: url, onWarning: (one) => warnings.push(one) });
  expect(run.finished).toBe(true);
  expect(warnings).toEqual([expect.stringMatching(reason), expect.stringContaining("--resume")]);
});

test("an address with a password is refused, since the run would store it", async () => {
  await expect(train({ ...config, mlflow: "http://me:word@127.0.0.1:1" })).rejects.toThrow(
    "MLFLOW_TRACKING_TOKEN",
  );
});
