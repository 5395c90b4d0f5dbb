// `npm run bench [-- trl CASE... --steps N --warm-up N --device D --shape NAME --trl SETTINGS...]`: seconds a step and peak memory,
// beside TRL. A shape is one of speed/shapes.ts, with random weights.
import { execFileSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { cpus } from "node:os";
import { parseArgs } from "node:util";
import { peerPython } from "../peers/python.js";
import { mean } from "../src/base/arrays.js";
import { cachePath, packagePath } from "../src/base/paths.js";
import { table } from "../src/cli/terminal.js";
import { hasModelTensors } from "../src/model/safetensors.js";
import { benchFolder, cases, type Job } from "./speed/cases.js";
import { productRate, productsOfStep } from "./speed/limit.js";
import { runOurs } from "./speed/ours.js";
import { shapes, writeShape } from "./speed/shapes.js";

interface Timing {
  label: string;
  step: number;
  sampling: number;
  length: number;
  peakBytes: number;
}

/** `default` is TRL's own generation and attention. `tuned` was its fastest on a CPU. */
const trlSettings: Record<string, object> = {
  default: { attention: "sdpa", microBatch: 8 },
  tuned: { attention: "eager", microBatch: 2 },
  continuous: { attention: "sdpa", microBatch: 2, continuousBatching: true },
};

function timeTrl(
  job: Job,
  name: string,
  settings: { dtype: string; microBatch?: number; device: string },
): Timing {
  if (!trlSettings[name]) throw new Error(`--trl takes ${Object.keys(trlSettings).join(", ")}`);
  const input = JSON.stringify({ ...job, ...trlSettings[name], ...settings });
  const result = JSON.parse(
    execFileSync(peerPython(), [packagePath("peers/trl_peer.py")], {
      input,
      encoding: "utf8",
      stdio: "pipe",
    }),
  );
  return {
    label: `TRL ${result.versions.trl} ${settings.dtype} ${name}`,
    step: mean(result.stepTimes),
    sampling: mean(result.samplingTimes),
    length: result.meanCompletionLength ?? Number.NaN,
    peakBytes: result.peakRssBytes,
  };
}

function timeOurs(job: Job, samplerPrecision: string, device: string): Timing {
  const { steps, peakBytes } = runOurs(job, { samplerPrecision, device });
  const average = (name: string): number => mean(steps.map((step) => step[name] ?? Number.NaN));
  return {
    label: samplerPrecision === "int8" ? "rlvr-ts, 8-bit sampling" : "rlvr-ts",
    step: average("step_time"),
    sampling: average("sample_time"),
    length: average("completions/mean_length"),
    peakBytes,
  };
}

/** Without these instructions, PyTorch's bf16 products on a CPU are slower than its fp32 ones. */
function hasBf16Products(): boolean {
  return !existsSync("/proc/cpuinfo") || /bf16/.test(readFileSync("/proc/cpuinfo", "utf8"));
}

/** A shape is written once, into the cache. It borrows the usual model's tokenizer, so that prompts are the same. */
async function modelFolder(shape?: string): Promise<string> {
  const usual = await benchFolder();
  if (!shape) return usual;
  const config = new Map(Object.entries(shapes)).get(shape);
  if (!config) throw new Error(`No shape named ${shape}. Choose from: ${Object.keys(shapes).join(", ")}`);
  const folder = cachePath("bench", shape);
  return hasModelTensors(folder) ? folder : writeShape(config, folder, usual);
}

const shown = (value: number, digits: number): string =>
  Number.isFinite(value) ? value.toFixed(digits) : "";

export async function run(args: string[]): Promise<void> {
  const { values, positionals } = parseArgs({
    args,
    allowPositionals: true,
    options: {
      steps: { type: "string", default: "3" },
      "warm-up": { type: "string", default: "1" },
      device: { type: "string", default: "cpu" },
      shape: { type: "string" },
      "trl-dtype": {
        type: "string",
        multiple: true,
        default: hasBf16Products() ? ["fp32", "bf16"] : ["fp32"],
      },
      trl: { type: "string", multiple: true, default: ["default", "tuned"] },
      "trl-micro-batch": { type: "string" },
    },
  });
  const { device } = values;
  const model = await modelFolder(values.shape);
  console.log(`${cpus().length} cores of ${cpus()[0]?.model}, device ${device}`);
  for (const name of positionals.length > 0 ? positionals : Object.keys(cases)) {
    const [steps, warmupSteps] = [Number(values.steps), Number(values["warm-up"])];
    const work = await cases[name]?.(model, steps + warmupSteps);
    if (!work) throw new Error(`No case named ${name}. Choose from: ${Object.keys(cases).join(", ")}`);
    const job = { ...work, steps, warmupSteps };
    const precisions = job.fixedLength && device === "cpu" ? ["full", "int8"] : ["full"];
    const ours = precisions.map((precision) => timeOurs(job, precision, device));
    const microBatch = values["trl-micro-batch"] && { microBatch: Number(values["trl-micro-batch"]) };
    const peers = values["trl-dtype"].flatMap((dtype) =>
      values.trl.map((settings) => timeTrl(job, settings, { dtype, device, ...microBatch })),
    );
    const rows = [...peers, ...ours].map((timing) => [
      timing.label,
      ...[timing.step, timing.sampling, timing.step - timing.sampling].map((seconds) => shown(seconds, 2)),
      shown(timing.length, 1),
      shown(timing.peakBytes / 1e9, 2),
      ...peers.map(
        (peer) =>
          `${shown(peer.step / timing.step, 1)}x, ${shown((100 * timing.peakBytes) / peer.peakBytes, 0)}%`,
      ),
    ]);
    const against = peers.map((peer) => `speed, memory against ${peer.label}`);
    console.log(
      `\n${table([[name, "s/step", "sampling", "update", "tokens", "peak GB", ...against], ...rows])}`,
    );
    if (!job.fixedLength || device !== "cpu") continue;
    const rate = await productRate();
    const floor = productsOfStep(job) / rate;
    const share = shown((100 * floor) / (ours[0]?.step ?? Number.NaN), 0);
    console.log(
      `At the measured ${shown(rate / 1e9, 0)} GFLOP/s, the fp32 products alone take ${shown(floor, 1)} s: ${share}% of our step.`,
    );
  }
}
