// Settles how a run uses its device, before any weights load: the sampler's precision and the size of a pass.

import { at, sum } from "../base/arrays.js";
import { InputError } from "../base/errors.js";
import { agentKeyOf, limitsOf } from "../config/episodes.js";
import type { Settings } from "../config/train.js";
import type { Row } from "../data/types.js";
import { inspectDevice } from "../engine/start.js";
import { readArchitecture } from "../model/families/index.js";
import { type PassPlan, planPasses, type Workload } from "../model/memory.js";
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

/** The most tokens that one example puts in a pass. Only the rows with the most text are tokenised. */
function longestExample(settings: Settings, rows: readonly Row[], textFormat: TextFormat): number {
  const { algorithm, maxTokens } = settings;
  // What tools return is unknown until they run.
  if (algorithm.kind === "online" && agentKeyOf(settings))
    return Math.min(textFormat.maxPositions, limitsOf(settings).maxEpisodeTokens);
  const sizeOf = (value: unknown): number =>
    typeof value === "object" && value !== null
      ? sum(Object.values(value).map(sizeOf))
      : String(value).length;
  const sizes = rows.map((row) =>
    sizeOf(algorithm.kind === "online" ? textFormat.prompter.messages(row) : row),
  );
  const largest = [...sizes.keys()].sort((a, b) => at(sizes, b) - at(sizes, a)).slice(0, 8);
  const lengths = largest.map((index) => {
    const row = at(rows, index);
    if (algorithm.kind === "online")
      return Math.min(textFormat.maxPositions, textFormat.prompter.prompt(row).ids.length + maxTokens);
    const sequences = encodeExample(algorithm, row, textFormat);
    return at(sequences, 0).prompt.length + sum(sequences.map(({ completion }) => completion.length));
  });
  return Math.max(...lengths);
}

export async function planMemory(
  settings: Settings,
  { files, rows, textFormat }: { files: ModelFiles; rows: readonly Row[]; textFormat: TextFormat },
  onProgress: (message: string) => void,
): Promise<MemoryPlan> {
  const { algorithm, baseWeights, lora, memoryLimit } = settings;
  const device = await inspectDevice(settings, onProgress);
  const architecture = readArchitecture(files.folder);
  const samplerPrecision = choosePrecision(settings, device);
  const isBf16 = [...listModelTensors(files.folder).values()].some(({ type }) => type === "BF16");
  const table = device.frozenBytes[isBf16 || baseWeights !== "auto" ? "bf16" : "f32"];
  const longest = longestExample(settings, rows, textFormat);
  const online = algorithm.kind === "online";
  const work: Workload = {
    architecture,
    bytes: {
      weight: baseWeights === "nf4" ? nf4Bytes : table,
      table,
      activation: device.precision === "bf16" ? 2 : 4,
    },
    loraRank: lora ? lora.rank : undefined,
    trained: online && algorithm.critic ? 2 : 1,
    reference: online ? algorithm.kl.weight > 0 : createOfflineObjective(algorithm).needs.reference,
    int8Sampler: samplerPrecision === "int8",
    longest,
    cached: online ? settings.promptsPerStep * settings.groupSize * longest : 0,
    budget: device.budget,
  };
  // LibTorch's own operators keep each widened NF4 weight for as long as the graph.
  const widens = baseWeights === "nf4" && device.kernels === "plain";
  const plan = planPasses(work, memoryLimit ? memoryLimit * 1e9 : device.available, device.budget.tokens, {
    microBatchTokens: settings.microBatchTokens,
    activationCheckpointing: settings.activationCheckpointing ?? (widens || undefined),
  });
  return { ...plan, samplerPrecision };
}
