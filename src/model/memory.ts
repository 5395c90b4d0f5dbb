// How much memory training will take, worked out from shapes before anything is loaded. The estimate errs high.

import { at, sum } from "../base/arrays.js";
import { InputError } from "../base/errors.js";
import { elementCount } from "../tensor/transfer.js";
import {
  type Architecture,
  cacheSizes,
  type LayerLayout,
  linearsOf,
  residualsOf,
  weightShapes,
} from "./architecture.js";
import { outputsOf } from "./blocks/block.js";
import { passTokens } from "./packing.js";

export interface Workload {
  architecture: Architecture;
  /** Bytes for each frozen weight of the layers, each entry of the tables, and each activation. */
  bytes: { weight: number; table: number; activation: number };
  /** It runs on the fused CPU kernels. */
  fused?: boolean;
  /** Undefined when every weight is trained. */
  loraRank?: number;
  /** Models being trained: the policy, and perhaps a critic. */
  trained: number;
  reference: boolean;
  int8Sampler: boolean;
  /** The most tokens that must go through one pass together. */
  longest: number;
  /** The most tokens and sequences that the sampler would cache at once. */
  cached: { tokens: number; sequences: number };
  budget: { logitBytes: number; cacheBytes: number };
}

export interface PassPlan {
  microBatchTokens: number;
  activationCheckpointing: boolean;
}

/** Node, LibTorch and the rows, and then the tokenizer. */
const overhead = { bytes: 0.4e9, perToken: 2000 };
/** For temporaries, and freed blocks that the allocator can't use again. Fitted with `npm run bench -- memory plan`. */
const slack = { fused: 1.1, plain: 1.3 };

/** Those that text uses. */
function countWeights(architecture: Architecture): number {
  return sum([...weightShapes({ ...architecture, unused: undefined }).values()].map(elementCount));
}

function residentBytes({ architecture, bytes, loraRank, trained, reference, int8Sampler }: Workload): number {
  const { vocabulary, hidden } = architecture;
  const linears = linearsOf(architecture);
  const linear = sum(linears.map((layout) => layout.inputs * outputsOf(layout)));
  const all = countWeights(architecture);
  const frozen = linear * bytes.weight + (all - linear) * bytes.table;
  const sampler = int8Sampler ? 1.07 * (linear + vocabulary * hidden) : 0;
  // A trained number has its value, its gradient and two moments in fp32, and at times one more copy.
  if (!loraRank) return (reference ? frozen : 0) + sampler + 20 * trained * all;
  const sides = sum(linears.map((layout) => layout.parts.length * layout.inputs + outputsOf(layout)));
  return frozen + sampler + 20 * trained * loraRank * sides;
}

/** The numbers that each stage keeps for a token, until the backward pass. */
function activationsOf({ architecture, fused, loraRank }: Workload): number[] {
  const { opening, layers, hidden, norm } = architecture;
  // Under LoRA the fused kernels make the results of a norm and of SwiGLU again, and so need not keep them.
  const remakes = fused && loraRank && norm.kind === "rms";
  const ofLayer = (layer: LayerLayout): number =>
    sum(
      residualsOf(layer).map(({ before, block, after }) => {
        const remade = remakes ? (before ? hidden : 0) + (block.swigluOutputs ?? 0) : 0;
        return block.activations + (after ? 3 : 2) * hidden - remade;
      }),
    );
  return [opening?.activations ?? 0, ...layers.map(ofLayer)];
}

function cacheBytes({ architecture, bytes, budget, cached }: Workload): number {
  const { perToken, perSequence } = cacheSizes(architecture);
  const wanted = cached.tokens * perToken * bytes.activation + cached.sequences * perSequence * 4;
  return Math.min(budget.cacheBytes, wanted);
}

export function estimateBytes(
  work: Workload,
  { microBatchTokens, activationCheckpointing }: PassPlan,
): number {
  const { architecture, bytes, budget } = work;
  const { layers, hidden, vocabulary, logitCap } = architecture;
  const stages = activationsOf(work);
  const layer = Math.max(...stages);
  // Two layers' worth of gradients exist beside what the graph keeps.
  const kept =
    (activationCheckpointing ? layers.length * hidden + at(stages, 0) + layer : sum(stages)) + 2 * layer;
  const tokens = passTokens(microBatchTokens, work.longest);
  const logits = Math.min(4 * tokens * vocabulary, 3 * Math.max(budget.logitBytes, 128 * vocabulary));
  const pass = work.trained * tokens * kept * bytes.activation + logits * (logitCap ? 2 : 1);
  const sampling = cacheBytes(work) + 2048 * 2 * layer * bytes.activation;
  const working = slack[work.fused ? "fused" : "plain"] * Math.max(pass, sampling);
  return overhead.bytes + overhead.perToken * vocabulary + residentBytes(work) + working;
}

/** The fastest plan that fits, within what the user has fixed. `preferred` is the device's best pass size. */
export function planPasses(
  work: Workload,
  available: number,
  preferred: number,
  fixed: Partial<PassPlan>,
): PassPlan {
  const sizes = fixed.microBatchTokens
    ? [fixed.microBatchTokens]
    : [1, 2, 4, 8].map((divisor) => preferred / divisor);
  const modes = fixed.activationCheckpointing === undefined ? [false, true] : [fixed.activationCheckpointing];
  const plans = modes.flatMap((activationCheckpointing) =>
    sizes.map((microBatchTokens) => ({ microBatchTokens, activationCheckpointing })),
  );
  const fitting = plans.find((plan) => estimateBytes(work, plan) <= available);
  if (fitting) return fitting;
  const gigabytes = (count: number): string => `${(count / 1e9).toFixed(1)} GB`;
  const advice = [
    !work.loraRank && "train with LoRA instead of lora: false",
    work.loraRank && work.bytes.weight > 1 && "set baseWeights: nf4",
    work.int8Sampler && "set samplerPrecision: full",
    fixed.activationCheckpointing === false && "set activationCheckpointing: true",
    fixed.microBatchTokens && "lower microBatchTokens",
    "lower maxTokens or shorten the longest row",
    "or use a smaller model",
  ];
  throw new InputError(
    `this run needs about ${gigabytes(estimateBytes(work, at(plans, -1)))} of memory, and ${gigabytes(available)} is available. ` +
      `To fit, ${advice.filter(Boolean).join(", ")}. To try all the same, set memoryLimit to more gigabytes.`,
  );
}
