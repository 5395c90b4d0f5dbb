// Settles how a run uses its device, before any weights load: the sampler's precision and the size of a pass.

import { at, sharedLength, sum } from "../base/arrays.js";
import { InputError } from "../base/errors.js";
import { announcer, type Reporter } from "../base/progress.js";
import { agentKeyOf, limitsOf } from "../config/episodes.js";
import type { Settings } from "../config/train.js";
import type { Row } from "../data/types.js";
import { inspectDevice } from "../engine/start.js";
import { readArchitecture } from "../model/families/index.js";
import { estimateBytes, type PassPlan, planPasses, type Workload } from "../model/memory.js";
import { listModelTensors } from "../model/safetensors.js";
import type { ModelFiles } from "../model/source.js";
import { createOfflineObjective } from "../objective/offline.js";
import type { DeviceCapacity } from "../tensor/device.js";
import type { TextFormat } from "../text/prompt.js";
import { encodeExample } from "./examples.js";

export type MemoryPlan = PassPlan & { samplerPrecision: "full" | "int8" };

/** Four bits, and a share of a block's fp32 scale. */
const nf4Bytes = 0.5 + 4 / 64;

/** `auto` is full: 8-bit log-probs differ from the trainer's by too much to be a default. */
function choosePrecision(settings: Settings, device: DeviceCapacity): MemoryPlan["samplerPrecision"] {
  const { samplerPrecision, algorithm, samplerServer } = settings;
  if (algorithm.kind === "offline" || samplerServer || samplerPrecision !== "int8") return "full";
  if (device.hasInt8) return "int8";
  throw new InputError("samplerPrecision: int8 needs the CPU in fp32. Set samplerPrecision: full.");
}

interface Lengths {
  /** The most tokens that one example puts in a pass. */
  longest: number;
  /** Of those, the prompt's, and the opening that all prompts share. */
  prompt: number;
  shared: number;
}

/** Only the rows with the most text are tokenised. */
function measureRows(settings: Settings, rows: readonly Row[], textFormat: TextFormat): Lengths {
  const { algorithm, maxTokens } = settings;
  const { prompter, maxPositions } = textFormat;
  // What tools return is unknown until they run.
  if (algorithm.kind === "online" && agentKeyOf(settings))
    return { longest: Math.min(maxPositions, limitsOf(settings).maxEpisodeTokens), prompt: 0, shared: 0 };
  const sizeOf = (value: unknown): number =>
    typeof value === "object" && value !== null
      ? sum(Object.values(value).map(sizeOf))
      : String(value).length;
  const sizes = rows.map((row) => sizeOf(algorithm.kind === "online" ? prompter.messages(row) : row));
  const order = [...sizes.keys()].sort((a, b) => at(sizes, b) - at(sizes, a));
  const largest = order.slice(0, 8).map((index) => at(rows, index));
  if (algorithm.kind === "online") {
    const prompts = [...largest, at(rows, at(order, -1))].map((row) => prompter.prompt(row).ids);
    const prompt = Math.max(...prompts.map(({ length }) => length));
    return { longest: Math.min(maxPositions, prompt + maxTokens), prompt, shared: sharedLength(prompts) };
  }
  const lengths = largest.map((row) => {
    const sequences = encodeExample(algorithm, row, textFormat);
    return at(sequences, 0).prompt.length + sum(sequences.map(({ completion }) => completion.length));
  });
  return { longest: Math.max(...lengths), prompt: 0, shared: 0 };
}

/** What the sampler holds at its fullest: a step's groups, or a batch of held-out problems. */
function cachedAtMost(settings: Settings, lengths: Lengths, device: DeviceCapacity): Workload["cached"] {
  const { algorithm, promptsPerStep, groupSize, evalEvery } = settings;
  const { longest, prompt, shared } = lengths;
  if (algorithm.kind === "offline") return { tokens: 0, sequences: 0 };
  if (device.sizesCache) return { tokens: longest, sequences: 2 };
  // Episodes stay cached between their turns, so more are cached than decode at once.
  const sampled = promptsPerStep * groupSize;
  const training = agentKeyOf(settings) ? sampled : Math.min(sampled, device.budget.rows);
  const heldOut = evalEvery > 0 ? device.budget.rows : 0;
  const prompts = Math.max(Math.ceil(training / groupSize), heldOut);
  const completions = Math.max(training, heldOut);
  return {
    tokens: shared + prompts * (prompt - shared) + completions * (longest - prompt),
    sequences: prompts + completions,
  };
}

export async function planMemory(
  settings: Settings,
  { files, rows, textFormat }: { files: ModelFiles; rows: readonly Row[]; textFormat: TextFormat },
  reporter: Reporter,
): Promise<{ chosen: MemoryPlan; estimatedBytes: number }> {
  const { algorithm, baseWeights, lora, memoryLimit } = settings;
  const device = await inspectDevice(settings, announcer(reporter));
  for (const warning of device.warnings) reporter.onWarning?.(warning);
  const architecture = readArchitecture(files.folder);
  const samplerPrecision = choosePrecision(settings, device);
  const isBf16 = [...listModelTensors(files.folder).values()].some(({ type }) => type === "BF16");
  const table = device.frozenBytes[isBf16 || baseWeights !== "auto" ? "bf16" : "f32"];
  const lengths = measureRows(settings, rows, textFormat);
  const online = algorithm.kind === "online";
  const work: Workload = {
    architecture,
    bytes: {
      weight: baseWeights === "nf4" ? nf4Bytes : table,
      table,
      activation: device.precision === "fp32" ? 4 : 2,
    },
    fused: device.kernels !== "plain",
    loraRank: lora ? lora.rank : undefined,
    trained: online && algorithm.critic ? 2 : 1,
    reference: online ? algorithm.kl.weight > 0 : createOfflineObjective(algorithm).needs.reference,
    int8Sampler: samplerPrecision === "int8",
    longest: lengths.longest,
    cached: cachedAtMost(settings, lengths, device),
    budget: device.budget,
  };
  // LibTorch's own operators keep each widened NF4 weight for as long as the graph.
  const widens = baseWeights === "nf4" && device.kernels === "plain";
  const plan = planPasses(work, memoryLimit ? memoryLimit * 1e9 : device.available, device.budget.tokens, {
    microBatchTokens: settings.microBatchTokens,
    activationCheckpointing: settings.activationCheckpointing ?? (widens || undefined),
  });
  return { chosen: { ...plan, samplerPrecision }, estimatedBytes: Math.round(estimateBytes(work, plan)) };
}
