import { z } from "zod";
import { parseInput } from "../base/errors.js";
import { isModulePath } from "../base/module.js";
import { withoutUndefined } from "../base/objects.js";
import {
  type AlgorithmSettings,
  type InlineFunction,
  isEstimator,
  isOnPolicy,
  type KlSettings,
  type OnlineSettings,
  onlinePresets,
  partDefaults,
} from "./presets.js";
import type { AdvantageFunction, LossFunction } from "./types.js";

const positive = z.number().positive();
const weight = z.number().min(0);
const share = z.number().min(0).max(1);
const count = z.int().min(1);

type Some<Shape extends z.ZodRawShape> = z.ZodObject<
  { [Key in keyof Shape]: z.ZodOptional<Shape[Key]> },
  z.core.$strict
>;

function some<Shape extends z.ZodRawShape>(shape: Shape): Some<Shape> {
  return z.strictObject(shape).partial() as Some<Shape>;
}

function part<Details extends z.ZodType>(details: Details): z.ZodUnion<[z.ZodBoolean, Details]> {
  return z.union([z.boolean(), details], "expected true, false or an object of options");
}

function inline<F>(): z.ZodType<F | InlineFunction<F>, F | InlineFunction<F>> {
  const call = z.custom<F>((value) => typeof value === "function");
  return z.union([call, z.strictObject({ function: z.string(), call: call.optional() })]);
}

const estimatorSpec = some({
  baseline: z.enum(["group", "leave-one-out", "batch", "critic"]),
  scale: z.enum(["group", "batch", "none"]),
  perTerm: z.boolean(),
});

const klSpec = some({
  weight,
  estimator: z.enum(["k1", "k2", "k3", "plain-k3"]),
  in: z.enum(["loss", "reward"]),
  against: z.enum(["reference", "old"]),
});

const ownAdvantage = "expected { baseline, scale, perTerm }, a function, or the path of a .ts or .js module";
const ownLoss = 'expected "clipped", a function, or the path of a .ts or .js module';

const onlineSpec = some({
  kind: z.literal("online"),
  advantage: z.union(
    [estimatorSpec, z.string().refine(isModulePath, ownAdvantage), inline<AdvantageFunction>()],
    ownAdvantage,
  ),
  loss: z.union(
    [z.string().refine((text) => text === "clipped" || isModulePath(text), ownLoss), inline<LossFunction>()],
    ownLoss,
  ),
  ratio: z.enum(["token", "sequence", "sequence-product"]),
  clip: z.union(
    [z.literal(false), positive.max(1), some({ low: positive.max(1), high: positive })],
    "expected a number, { low, high } or false",
  ),
  aggregation: z.enum(["completion-mean", "token-mean", "constant", "completion-sum"]),
  kl: z.union([weight, klSpec], "expected a weight or { weight, estimator, in, against }"),
  entropyBonus: weight,
  updates: some({ epochs: count.max(100), minibatches: count }),
  dynamicSampling: part(some({ maxRounds: count.max(100) })),
  overlong: part(some({ tokens: z.union([count, z.literal("auto")]), penalty: positive })),
  maskTruncated: z.boolean(),
  samplerCorrection: part(some({ cap: z.number().min(1) })),
  rewardScale: positive,
  critic: part(
    some({ from: z.string().min(1), discount: share, lambda: share, clip: positive, weight: positive }),
  ),
}).extend({ use: z.enum(Object.keys(onlinePresets) as OnlineSettings["use"][]) });

const kind = z.literal("offline").default("offline");
/** A problem's solutions are trained together, so its prompt runs once and they are set against each other. */
const byProblem = z.boolean().optional();
/** `false`: the score is the chance that the scorer would write the text itself, and it has no scalar head. */
const head = z.boolean().optional();

export const specs = [
  onlineSpec,
  z.strictObject({ kind, use: z.enum(["sft", "reward-model"]) }),
  z.strictObject({ kind, use: z.enum(["orm"]), byProblem, head }),
  z.strictObject({ kind, use: z.enum(["dpo"]), beta: positive.default(0.1) }),
  z.strictObject({ kind, use: z.enum(["ln-dpo"]), beta: positive.default(5) }),
  z.strictObject({ kind, use: z.enum(["simpo"]), beta: positive.default(2), gamma: weight.default(1) }),
  z.strictObject({
    kind,
    use: z.enum(["prm"]),
    reduce: z.enum(["min", "product", "last"]).default("min"),
    byProblem,
    head,
  }),
] as const;

type OnlineSpec = z.output<typeof onlineSpec>;
type FullSpec = z.input<(typeof specs)[number]>;

/** A preset's name, or `{ use: preset }` with the options to change. */
export type AlgorithmSpec = FullSpec["use"] | FullSpec;

type Changes<T> = { [Key in keyof T]?: T[Key] | undefined };

function merge<T extends object>(base: T, changes: Changes<T> = {}): T {
  return { ...base, ...withoutUndefined(changes) };
}

function mergePart<T extends object>(
  preset: T | false,
  defaults: T,
  given?: boolean | Changes<T>,
): T | false {
  if (given === false || (given === undefined && preset === false)) return false;
  return merge(preset || defaults, given === true ? {} : given);
}

function named<F extends (input: never) => unknown>(
  given: F | string | InlineFunction<F>,
): string | InlineFunction<F> {
  return typeof given === "function" ? { function: given.name || "anonymous", call: given } : given;
}

function resolveKl(preset: KlSettings, given: OnlineSpec["kl"] = {}): KlSettings {
  const changes = typeof given === "number" ? { weight: given } : given;
  const estimator = (changes.in ?? preset.in) === "reward" ? "k1" : "k3";
  return merge<KlSettings>({ ...preset, estimator }, changes);
}

function resolveAdvantage({ use, advantage = {} }: OnlineSpec): OnlineSettings["advantage"] {
  if (typeof advantage !== "object" || "function" in advantage) return named(advantage);
  const preset = onlinePresets[use].advantage;
  const overBatch = advantage.perTerm || (advantage.baseline === "critic" && preset.scale === "group");
  return merge(overBatch ? { ...preset, scale: "batch" } : preset, advantage);
}

/** An option that the user left out follows those that they set, so that only their own choices can clash. */
function resolveOnline(spec: OnlineSpec): OnlineSettings {
  const preset: Omit<OnlineSettings, "kind" | "use"> = onlinePresets[spec.use];
  const advantage = resolveAdvantage(spec);
  const loss = named(spec.loss ?? preset.loss);
  const clip = typeof spec.clip === "number" ? { low: spec.clip, high: spec.clip } : spec.clip;
  const usesCritic = isEstimator(advantage) && advantage.baseline === "critic";
  return {
    kind: "online",
    use: spec.use,
    advantage,
    loss,
    ratio: spec.ratio ?? (loss === "clipped" ? preset.ratio : "token"),
    clip: mergePart(loss === "clipped" && preset.clip, partDefaults.clip, clip),
    aggregation: spec.aggregation ?? preset.aggregation,
    kl: resolveKl(preset.kl, spec.kl),
    entropyBonus: spec.entropyBonus ?? preset.entropyBonus,
    updates: merge(preset.updates, spec.updates),
    dynamicSampling: mergePart(preset.dynamicSampling, partDefaults.dynamicSampling, spec.dynamicSampling),
    overlong: mergePart(preset.overlong, partDefaults.overlong, spec.overlong),
    maskTruncated: spec.maskTruncated ?? preset.maskTruncated,
    samplerCorrection: mergePart(
      preset.samplerCorrection,
      partDefaults.samplerCorrection,
      spec.samplerCorrection,
    ),
    rewardScale: spec.rewardScale ?? preset.rewardScale,
    critic: mergePart(preset.critic, partDefaults.critic, spec.critic ?? usesCritic),
  };
}

/** Each contradiction as the option at fault and the reason. */
function contradictions(settings: OnlineSettings): [string, string][] {
  const { kl, critic, ratio } = settings;
  const estimator = isEstimator(settings.advantage) ? settings.advantage : undefined;
  const usesCritic = estimator?.baseline === "critic";
  const rules: [boolean | undefined, string, string][] = [
    [
      kl.in === "loss" && kl.estimator === "k1",
      "kl",
      "k1 in the loss has an expected gradient of zero. Use estimator k3 or k2, or in: reward",
    ],
    [
      kl.in === "reward" && kl.estimator !== "k1",
      "kl",
      `in the reward only k1 gives the gradient of the KL, not ${kl.estimator}. Use estimator k1, or in: loss`,
    ],
    [
      kl.in === "reward" && kl.against === "old",
      "kl",
      "rewards are settled before any update, when the KL against the old policy is zero. Use in: loss",
    ],
    [
      kl.weight > 0 && kl.in === "loss" && kl.against === "old" && isOnPolicy(settings),
      "kl",
      "with one update per batch the old policy is the current one, so this KL is zero. " +
        "Raise updates.epochs or updates.minibatches, or use against: reference",
    ],
    [
      usesCritic && !critic,
      "critic",
      "advantage.baseline is critic. Choose another baseline, or keep the critic",
    ],
    [
      !usesCritic && critic !== false,
      "critic",
      "no advantage reads it. Use ppo, or advantage.baseline: critic",
    ],
    [
      usesCritic && estimator?.scale === "group",
      "advantage",
      "a critic's advantages belong to tokens, not to groups. Use scale batch or none",
    ],
    [
      usesCritic && ratio !== "token",
      "ratio",
      `${ratio} gives every token of a completion one coefficient, which undoes the critic's. Use ratio: token`,
    ],
    [
      estimator?.perTerm && (estimator.baseline !== "group" || estimator.scale === "group"),
      "advantage",
      "perTerm standardises each term within its group, then the sum over the batch. " +
        "Use baseline group, and scale batch or none",
    ],
    [
      estimator?.baseline === "batch" && estimator.scale === "group",
      "advantage",
      "under the batch's baseline a constant group has an advantage, and no spread to divide it by. " +
        "Use scale batch or none",
    ],
    [
      settings.loss !== "clipped" && (settings.clip !== false || ratio !== "token"),
      "loss",
      "your own loss replaces the clipped one, so clip and ratio would do nothing. Remove them",
    ],
  ];
  return rules.filter(([broken]) => broken).map(([, option, reason]) => [option, reason]);
}

function resolveSpec(given: unknown, context: z.RefinementCtx): AlgorithmSettings {
  const refuse = (message: string, path: PropertyKey[] = []): never => {
    context.addIssue({ code: "custom", message, path });
    return z.NEVER;
  };
  const spec = (typeof given === "string" ? { use: given } : given) as { use?: unknown } | null | undefined;
  const schema = specs.find(({ shape }) => shape.use.safeParse(spec?.use).success);
  if (!schema) {
    const names = specs.flatMap(({ shape }): string[] => shape.use.options).join(", ");
    const fault = typeof spec?.use === "string" ? `${JSON.stringify(spec.use)} is not a preset` : "no preset";
    return refuse(`${fault}. Give one of ${names}, alone or as { use: NAME } with options`);
  }
  const parsed = schema.safeParse(spec);
  if (!parsed.success) {
    const options = Object.keys(schema.shape).filter((key) => key !== "kind" && key !== "use");
    const known = options.length > 0 ? `Its options are ${options.join(", ")}` : "It has none";
    for (const issue of parsed.error.issues) {
      if (issue.code === "unrecognized_keys" && issue.path.length === 0) {
        refuse(`${spec?.use} has no option ${issue.keys.join(", ")}. ${known}`);
      } else context.addIssue({ ...issue });
    }
    return z.NEVER;
  }
  if (parsed.data.kind === "offline") return parsed.data;
  const settings = resolveOnline(parsed.data);
  for (const [option, reason] of contradictions(settings)) refuse(reason, [option]);
  return settings;
}

/** Reads an `AlgorithmSpec` and gives its settings in full, which are themselves a spec. */
export const algorithmSchema = z.custom<AlgorithmSpec>().transform(resolveSpec);

export function resolveAlgorithm(spec: AlgorithmSpec): AlgorithmSettings {
  return parseInput(algorithmSchema, spec, "algorithm");
}
