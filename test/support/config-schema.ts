// The JSON Schema of a training config, made from the zod schemas that check one. Those pick a form by looking at
// the value, for the sake of their messages, so the unions that an editor needs are put together here.
import { z } from "zod";
import { sampleConfigShape } from "../../src/config/sample.js";
import { samplerServerSchema } from "../../src/config/sampler-server.js";
import { trainConfigShape } from "../../src/config/train.js";
import { objectSchemas } from "../../src/data/source-schema.js";
import { specs } from "../../src/objective/algorithm.js";
import { creditSchema } from "../../src/objective/credit.js";
import { engineRewards } from "../../src/rollout/rewards.js";
import { builtIns } from "../../src/verify/registry.js";
import { moduleOptions, termShape } from "../../src/verify/spec.js";

const common = { ...termShape, credit: creditSchema.optional() };
const named = [...builtIns, ...Object.entries(engineRewards())];
const modulePath = z.string().regex(/\.[cm]?[jt]s$/);
const member = z.lazy(() => reward);

const reward = z
  .union([
    z.enum(named.map(([name]) => name)),
    z.literal("environment"),
    z.strictObject({ use: z.literal("environment"), ...common }),
    modulePath,
    ...named.map(([name, { options }]) =>
      z.strictObject({ use: z.literal(name), ...common, ...options.shape }),
    ),
    z.strictObject({ use: modulePath, ...common, ...moduleOptions.shape }),
    z.strictObject({ use: z.enum(["all", "any", "majority", "min"]), ...common, of: z.array(member) }),
    z.strictObject({
      use: z.literal("route"),
      ...common,
      column: z.string(),
      cases: z.record(z.string(), member),
      otherwise: member.optional(),
    }),
  ])
  .meta({ id: "reward" });

const sources = Object.values(objectSchemas);
const source = z.union([z.string(), z.array(z.looseObject({})), ...sources]).meta({ id: "source" });
const ofSet = { weight: z.number().positive().optional(), rewards: z.array(reward).optional() };
const set = z.union([
  source,
  z.strictObject({ data: source, ...ofSet }),
  ...sources.map((one) => one.extend(ofSet)),
]);

const spelledOut = {
  data: z.union([source, z.record(z.string(), set)]),
  evalData: z.union([source, z.record(z.string(), source)]),
  rewards: z.array(reward),
  algorithm: z.union([
    z.enum(specs.flatMap(({ shape }) => shape.use.options)),
    ...specs.map((spec) => (spec as z.ZodObject).omit({ kind: true })),
  ]),
  samplerServer: z.union([z.string(), samplerServerSchema.out]),
};

/** Any key may be left to a flag or to a stage. */
const keys = Object.entries(trainConfigShape).map(([key, schema]) => [
  key,
  (spelledOut[key] ?? schema).meta({ id: key, description: schema.description }),
]);

const stage = z.strictObject({
  name: z.string().optional(),
  sample: z.strictObject(sampleConfigShape).partial().optional(),
  ...Object.fromEntries(
    keys.filter(([key]) => key !== "out").map(([key, schema]) => [key, schema.nullish()]),
  ),
});

export const configSchema = z
  .strictObject({
    $schema: z.string().optional(),
    ...Object.fromEntries(keys.map(([key, schema]) => [key, schema.optional()])),
    stages: z.array(stage).optional().describe("Several methods in turn. The other keys are their defaults."),
  })
  .meta({ title: "rlvr train config" });

export function jsonSchemaOf(schema: z.ZodType) {
  return z.toJSONSchema(schema, {
    target: "draft-7",
    io: "input",
    unrepresentable: "any",
    override({ jsonSchema }) {
      if (jsonSchema.maximum === Number.MAX_SAFE_INTEGER) delete jsonSchema.maximum;
      if (jsonSchema.minimum === Number.MIN_SAFE_INTEGER) delete jsonSchema.minimum;
    },
  });
}
