import { isDeepStrictEqual } from "node:util";
import type { StandardSchemaV1 } from "@standard-schema/spec";
import type { Ajv } from "ajv";
import { z } from "zod";
import { InputError, messageOf } from "../../base/errors.js";
import { readJson } from "../../base/files.js";
import { importUserModule, isModulePath } from "../../base/module.js";
import { decoded } from "../../data/context.js";
import { defineBuiltIn } from "../built-in.js";

/** Says what is wrong with a value, or gives undefined. */
type Validate = (value: unknown) => string | undefined | Promise<string | undefined>;
type Compile = (schema: unknown) => Validate;

function isStandard(schema: unknown): schema is StandardSchemaV1 {
  return Object(schema) === schema && "~standard" in (schema as object);
}

function standardValidator(schema: StandardSchemaV1): Validate {
  return async (value) => {
    const [issue] = (await schema["~standard"].validate(value)).issues ?? [];
    const keys = issue?.path?.map((part) => `/${String(typeof part === "object" ? part.key : part)}`);
    return issue && `${keys?.join("") || "the value"}: ${issue.message}`;
  };
}

async function loadCompiler(): Promise<Compile> {
  const [{ Ajv }, { Ajv2020 }, formats] = await Promise.all([
    import("ajv"),
    import("ajv/dist/2020.js"),
    import("ajv-formats"),
  ]);
  const settings = { strict: false, logger: false, addUsedSchema: false, ownProperties: true } as const;
  const [draft7, latest] = [new Ajv(settings), new Ajv2020(settings)].map((ajv) =>
    formats.default.default(ajv),
  ) as [Ajv, Ajv];
  return (schema) => {
    if (isStandard(schema)) return standardValidator(schema);
    if (typeof schema !== "object" || schema === null || Array.isArray(schema))
      throw new Error("it is not an object");
    // With `$async` the validator would return a promise, which reads as a pass.
    const { $schema, $async: _, ...body } = schema as Record<string, unknown>;
    const ajv = /draft-0/.test(String($schema)) || !latest.validateSchema(body) ? draft7 : latest;
    const validate = ajv.compile(body);
    ajv.removeSchema(body);
    return (value) => {
      const error = validate(value) ? undefined : validate.errors?.[0];
      const extra = error?.params.additionalProperty;
      return error && `${error.instancePath || "the value"} ${error.message}${extra ? ` (${extra})` : ""}`;
    };
  };
}

async function fixedValidator(schema: unknown, compile: Compile): Promise<Validate> {
  const path = typeof schema === "string" ? schema : undefined;
  const loaded = !path
    ? schema
    : isModulePath(path)
      ? (await importUserModule(path)).default
      : readJson(path);
  try {
    return compile(loaded);
  } catch (error) {
    throw new InputError(`json-schema: ${path ?? "the schema"} is no valid schema: ${messageOf(error)}`);
  }
}

/** Rows often share their schema, and compiling takes milliseconds. */
function rowValidators(compile: Compile): Compile {
  const known = new Map<string, Validate>();
  return (schema) => {
    if (isStandard(schema)) return compile(schema);
    const text = typeof schema === "string" ? schema : JSON.stringify(schema);
    if (known.size >= 1000) known.clear();
    const validate = known.get(text) ?? compile(JSON.parse(text));
    known.set(text, validate);
    return validate;
  };
}

function parsed(text: string): { value: unknown } | { fault: string } {
  try {
    return { value: JSON.parse(text) };
  } catch (error) {
    return { fault: `not JSON: ${messageOf(error)}` };
  }
}

/** The whole response, or what lies in its one code fence or pair of answer tags. */
function unwrap(response: string): string {
  if ("value" in parsed(response)) return response;
  const parts = response.split(/<\/?answer>/);
  const inner = parts.length === 3 ? (parts[1] ?? "") : response;
  const fenced = inner.split("```");
  return (fenced.length === 3 ? (fenced[1] ?? "").replace(/^json/i, "") : inner).trim();
}

export const jsonSchemaReward = defineBuiltIn({
  options: z.object({
    /** A JSON Schema, a Standard Schema, or the path of a .json file or of a module that exports one. */
    schema: z
      .custom<string | object>(
        (value) => typeof value === "string" || Object(value) === value,
        "expected a schema or a path",
      )
      .optional(),
    /** Where each row holds its own schema, if `schema` is not given. */
    column: z.string().min(1).default("schema"),
    /** Refuse a code fence or any other text around the JSON. */
    bare: z.boolean().default(false),
    /** The value must also equal the row's `answer`. */
    matchAnswer: z.boolean().default(false),
  }),
  runs: "guarded",
  async create({ schema, column, bare, matchAnswer }) {
    const compile = await loadCompiler();
    const fixed = schema === undefined ? undefined : await fixedValidator(schema, compile);
    const validatorOf = rowValidators(compile);
    return {
      sameAnswer: (first, second) => isDeepStrictEqual(decoded(first), decoded(second)),
      async score({ response, row }) {
        if (!fixed && row[column] == null) {
          return { score: null, reason: `no schema: give the option schema, or a column "${column}"` };
        }
        if (matchAnswer && row.answer == null) return { score: null, reason: "the row has no answer" };
        let validate: Validate;
        try {
          validate = fixed ?? validatorOf(row[column]);
        } catch (error) {
          return { score: null, reason: `the row's schema is not valid: ${messageOf(error)}` };
        }
        const answer = bare ? response.trim() : unwrap(response.trim());
        const json = parsed(answer);
        if ("fault" in json) return { score: 0, reason: json.fault };
        const differs = matchAnswer && !isDeepStrictEqual(decoded(answer), decoded(row.answer));
        const fault =
          (await validate(json.value)) ??
          (differs ? "fits the schema, but is not the gold answer" : undefined);
        return { score: fault ? 0 : 1, answer, reason: fault ?? "fits the schema" };
      },
    };
  },
});
