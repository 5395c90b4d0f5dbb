// A JSON Schema as rules of a grammar. XGrammar converts it; this refuses what that would ignore, and mends its slips.
import { isDeepStrictEqual } from "node:util";
import pLimit from "p-limit";
import { InputError } from "../base/errors.js";
import { isRecord } from "../base/objects.js";
import { boundedNumber } from "./number-grammar.js";
import { limitedString, shortString } from "./string-limit.js";
import { loadXGrammar, type XGrammar } from "./xgrammar.js";

const maxSchemaLength = 100_000;
const ignoredKeywords = [
  ...["multipleOf", "uniqueItems", "contains", "not", "if"],
  ...["dependentRequired", "dependentSchemas", "dependencies"],
];

function subschemas(schema: Record<string, unknown>): unknown[] {
  const { properties, patternProperties, $defs, definitions } = schema;
  const named = [properties, patternProperties, $defs, definitions].filter(isRecord).flatMap(Object.values);
  const { items, prefixItems, additionalProperties, anyOf, oneOf, allOf } = schema;
  return [named, items, prefixItems, additionalProperties, anyOf, oneOf, allOf].flat();
}

/** The first thing in `schema` that a grammar would not hold a reply to. */
export function unenforced(schema: unknown): string | undefined {
  if (!isRecord(schema)) return undefined;
  const { allOf, anyOf, oneOf, $ref, pattern, minLength, maxLength, properties, required } = schema;
  const keyword = ignoredKeywords.find((name) => schema[name]);
  if (keyword) return keyword;
  if (Array.isArray(allOf) && allOf.length > 1) return "allOf with several schemas";
  if ((allOf ?? anyOf ?? oneOf ?? $ref) && properties) return "properties beside allOf, anyOf, oneOf or $ref";
  if (pattern && (minLength ?? maxLength)) return "a length beside a pattern";
  const listed = isRecord(properties) ? properties : {};
  if (Array.isArray(required) && required.some((key) => !Object.hasOwn(listed, key)))
    return "a required key that is not in properties";
  return subschemas(schema).map(unenforced).find(Boolean);
}

const boundKeywords = ["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"];

/** Compiling takes time for each character or item that is counted. */
const maxCounts = { minLength: 64, minItems: 128 };

/** Ours for values of that type, where XGrammar's is wrong or slow. */
function ownExpression(type: unknown, schema: Record<string, unknown>): string | undefined {
  const { minLength = 0, maxLength, pattern, format } = schema;
  if (type === "number" && boundKeywords.some((keyword) => keyword in schema)) return boundedNumber(schema);
  const isLong = Number(maxLength) > shortString && Number(maxLength) >= Number(minLength);
  if (type !== "string" || !isLong || pattern || format) return undefined;
  return limitedString(Math.max(0, Number(minLength)), Number(maxLength));
}

/** Rewrites in place what XGrammar gets wrong. Where our own expression goes, it puts a key of `expressions`. */
function prepare(schema: unknown, expressions: Map<string, string>): void {
  if (!isRecord(schema)) return;
  const { type, pattern, propertyNames } = schema;
  for (const [keyword, most] of Object.entries(maxCounts)) {
    if (Number(schema[keyword]) > most)
      throw new InputError(`a JSON Schema to enforce may have a ${keyword} of up to ${most}`);
  }
  // Beside this, which says nothing, it ignores the schema of the values.
  if (isDeepStrictEqual(propertyNames, { type: "string" })) delete schema.propertyNames;
  // It prefers a format to a pattern, which is the stricter of the two. But it can't look ahead or behind.
  if (typeof pattern === "string" && !/\(\?<?[=!]/.test(pattern)) delete schema.format;
  for (const inner of subschemas(schema)) prepare(inner, expressions);
  if (!schema.type || "enum" in schema || "const" in schema) return;
  const branches = [type].flat().map((each) => {
    const expression = ownExpression(each, schema);
    if (expression === undefined) return { ...schema, type: each };
    const name = `own-expression-${expressions.size}`;
    expressions.set(JSON.stringify(JSON.stringify(name)), expression);
    return { const: name };
  });
  if (!branches.some((branch) => "const" in branch)) return;
  schema.anyOf = branches;
  delete schema.type;
}

let converter: XGrammar | undefined;
const logged: string[] = [];
/** A schema that it can't convert ends the converter, which must not take another schema with it. */
const inTurn = pLimit(1);

async function convert(schema: string): Promise<string> {
  converter ??= loadXGrammar((line) => logged.push(line));
  logged.length = 0;
  try {
    const grammar = await converter.Grammar.fromJSONSchema(schema, true, -1);
    const rules = grammar.toString();
    grammar.dispose();
    return rules;
  } catch (error) {
    converter = undefined;
    const reason = logged
      .find((line) => line.startsWith("[FATAL]"))
      ?.replace(/^.*?:\d+: (?:.* is false: )?/, "");
    throw new InputError(
      `the JSON Schema can't be enforced: ${reason?.slice(0, 300) ?? "it is too complex"}`,
      {
        cause: error,
      },
    );
  }
}

/** What a JSON string can't hold unescaped. */
const unescapable = String.raw`\0-\x1f\"\\`;
const anyCharacter = String.raw`[\0-\U0010ffff]`;
const anyWhitespace = String.raw`[ \n\t]*`;
const literalClassOrName = /"(?:[^"\\]|\\.)*"|\[(?:[^\]\\]|\\.)*\]\*?|[A-Za-z_][\w.-]*/g;

/**
 * Whitespace is bounded, since a model that may write any amount of it can go on for ever. It is written out at each
 * use: XGrammar confuses the places of a shared rule that can be empty, and then lets bad JSON through.
 */
const gap = String.raw`("" | " " | "\n" [ \t]{0,16})`;

/** Rules that start at the one called `name`, and whose other names begin with it. */
export async function schemaRules(schema: unknown, name: string): Promise<string> {
  const text = JSON.stringify(schema);
  if (text.length > maxSchemaLength)
    throw new InputError(
      `a JSON Schema to enforce may take ${maxSchemaLength} characters, and this takes ${text.length}`,
    );
  const prepared: unknown = JSON.parse(text);
  const expressions = new Map<string, string>();
  prepare(prepared, expressions);
  const rules = await inTurn(() => convert(JSON.stringify(prepared)));
  return rules.replace(literalClassOrName, (item) => {
    if (item === anyWhitespace) return gap;
    if (item.startsWith(anyCharacter)) return item.replace(anyCharacter, `[^${unescapable}]`);
    if (item.startsWith("[^")) return `[^${unescapable}${item.slice(2)}`;
    if (/^["[]/.test(item)) return expressions.get(item) ?? item;
    return item === "root" ? name : `${name}_${item}`;
  });
}
