// What a config's key means to whatever stores, compares or relocates a config. A key is marked once, where its
// schema is written. One with no mark is essential: it changes what is learned or measured.
import { z } from "zod";

export type Config = Record<string, unknown>;

/** `ranker` is a trained scorer's run or any reward. `probe` and `algorithm` hold their paths among other options.
 * `agent` is the value of `tools`, `environment` or `agent`. */
export type InputKind =
  "model" | "data" | "rewards" | "rewards by set" | "ranker" | "file" | "probe" | "algorithm" | "agent";

export type Role = InputKind | "essential" | "adjustable" | "incidental";

const marks = new WeakMap<z.ZodType, Role>();

function mark<Schema extends z.ZodType>(role: Role, schema: Schema): Schema {
  marks.set(schema, role);
  return schema;
}

/** The key names something outside the config, such as a file or a model. */
export function input<Schema extends z.ZodType>(kind: InputKind, schema: Schema): Schema {
  return mark(kind, schema);
}

/** The key changes how the work is done or logged, and not its result. */
export function incidental<Schema extends z.ZodType>(schema: Schema): Schema {
  return mark("incidental", schema);
}

/** The key is essential, but a run may go on under another value, as when it is given more steps. */
export function adjustable<Schema extends z.ZodType>(schema: Schema): Schema {
  return mark("adjustable", schema);
}

export function markOf(schema: z.ZodType | undefined): Role | undefined {
  return schema && marks.get(schema);
}

/** A schema that refuses other keys than those of `shape`, and lists them. */
export function strictSchema<Shape extends z.ZodRawShape>(
  shape: Shape,
  advice = "The keys are",
): z.ZodObject<Shape, z.core.$strict> {
  return z.strictObject(shape, {
    error: (issue) =>
      issue.code === "unrecognized_keys"
        ? `no such key: ${issue.keys.join(", ")}. ${advice} ${Object.keys(shape).join(", ")}`
        : undefined,
  }) as z.ZodObject<Shape, z.core.$strict>;
}
