// Trains in a process of its own, from the built package, so that its peak memory is the trainer's alone.
// Reads a config on stdin, and prints each step's metrics with the memory at that time.
import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { uniformAt } from "../../dist/base/random.js";
import { train } from "../../dist/index.js";
import { RunReader } from "../../dist/store/run-reader.js";

const { observations, waitSeconds, ...config } = JSON.parse(readFileSync(0, "utf8"));
const random = ({ tokenIds }) => uniformAt(...tokenIds);
function environment() {
  const left = [...observations];
  return {
    async step() {
      if (waitSeconds) await sleep(1000 * waitSeconds);
      return left.length > 0 ? { messages: [{ role: "user", content: left.shift() }] } : { done: true };
    },
  };
}
const steps = [];
await train({
  ...config,
  ...(observations && { environment }),
  rewards: config.rewards?.map((name) => (name === "random" ? random : name)),
  onStep: (metrics) => void steps.push({ ...metrics, rss: process.memoryUsage.rss() }),
});
const peakBytes = process.resourceUsage().maxRSS * 1024;
const { chosen, estimatedBytes } = new RunReader(config.out).manifest();
console.log(JSON.stringify({ steps, peakBytes, chosen, estimatedBytes }));
