// A task that random:tiny learns in a second: a prompt such as "417c" is answered by the digit of its letter.
import { spawn } from "node:child_process";
import { createHash } from "node:crypto";
import { once } from "node:events";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { train } from "../../src/api/train.js";
import { range } from "../../src/base/arrays.js";
import { packagePath } from "../../src/base/paths.js";
import { Random } from "../../src/base/random.js";
import { RunReader } from "../../src/store/run-reader.js";
import { scratch } from "./cli.js";
import { dataFile, jsonLines } from "./data-file.js";

export const letters = range(400).map((index) => {
  const random = new Random("letters", index);
  const [right, wrong, other] = random.shuffled(range(3));
  return {
    prompt: `${index}${"abc"[right]}`,
    answer: String(right),
    wrong: String(wrong),
    guess: String(random.pick([right, wrong, other])),
  };
});

export function lettersFile(toRow: (row: (typeof letters)[number], index: number) => object = (row) => row) {
  return dataFile("rows.jsonl", jsonLines(letters.map(toRow)));
}

/** A model that answers with any digit, but leans to the right one for "a" and to wrong ones for "b" and "c". */
export async function trainGuesser() {
  const { out } = await train({
    model: "random:tiny",
    data: letters.flatMap(({ prompt, answer }) => {
      const favourite = "021"[Number(answer)];
      return [..."012", favourite, favourite].map((completion) => ({ prompt, completion }));
    }),
    algorithm: "sft",
    steps: 80,
    promptsPerStep: 32,
    lora: false,
    learningRate: 5e-3,
    optimizer: { schedule: "linear" },
    evalEvery: 0,
    checkpointEvery: 0,
    out: scratch(),
  });
  return out;
}

/** What must not depend on a stop: the weights' bytes, and every logged number but the times. */
export function fingerprint(folder: string) {
  const run = new RunReader(folder);
  const weights = run.weights() as string;
  const files = readdirSync(weights).filter((name) => name.endsWith(".safetensors"));
  return {
    weights: files.map((name) =>
      createHash("sha256")
        .update(readFileSync(join(weights, name)))
        .digest("hex"),
    ),
    metrics: run.metrics().map((line) => Object.entries(line).filter(([name]) => !name.endsWith("_time"))),
    evaluations: run.evaluations(),
  };
}

/** Trains in another process, which is killed with SIGKILL once it has taken `steps` steps in all. */
export async function trainUntilKilled(config: object, steps: number) {
  const script = `
    const [library, config, steps] = process.argv.slice(1);
    let taken = 0;
    const onStep = () => ++taken === Number(steps) && process.kill(process.pid, "SIGKILL");
    await (await import(library)).train({ ...JSON.parse(config), onStep });`;
  const library = pathToFileURL(packagePath("dist/api/train.js")).href;
  const args = ["--input-type=module", "-e", script, library, JSON.stringify(config), String(steps)];
  const [, signal] = await once(spawn(process.execPath, args, { stdio: "inherit" }), "exit");
  if (signal !== "SIGKILL") throw new Error("the run ended before it was killed");
}
