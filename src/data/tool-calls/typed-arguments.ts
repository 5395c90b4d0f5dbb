// Some syntaxes write every argument as bare text. Only the tool's schema can say whether 4 is a number or "4".
import { LosslessNumber } from "lossless-json";
import { isRecord, mapValues } from "../../base/objects.js";
import type { ToolDefinition } from "../transcript.js";
import { readPythonValue } from "./literal-reader.js";

function typeOf(value: unknown): string {
  if (value === null) return "null";
  if (value instanceof LosslessNumber) return "number";
  return Array.isArray(value) ? "array" : typeof value;
}

/** Schemas may refer to themselves, so references are followed only this far. */
const maxDepth = 8;

/** The JSON types that `schema` allows, with integers as numbers. Empty if it doesn't say. */
function allowedTypes(schema: unknown, root: unknown, depth = 0): unknown[] {
  if (!isRecord(schema) || depth > maxDepth) return [];
  if (schema.type) return [schema.type].flat().map((type) => (type === "integer" ? "number" : type));
  if (Array.isArray(schema.enum)) return schema.enum.map(typeOf);
  if ("const" in schema) return [typeOf(schema.const)];
  if (typeof schema.$ref === "string") {
    const path = schema.$ref.split("/").slice(1);
    const target = path.reduce((inner, key) => (isRecord(inner) ? inner[key] : undefined), root);
    return allowedTypes(target, root, depth + 1);
  }
  const branches = [schema.anyOf, schema.oneOf, schema.allOf].flat();
  return [...new Set(branches.flatMap((branch) => allowedTypes(branch, root, depth + 1)))];
}

function typed(text: string, allowed: readonly unknown[]): unknown {
  try {
    const value = readPythonValue(text);
    const fits = allowed.length === 0 || allowed.includes(typeOf(value));
    return fits && typeof value !== "string" ? value : text;
  } catch {
    return text;
  }
}

/** A text that doesn't read as a type that its schema allows stays text, for the tool's own check to refuse. */
export function typedArguments(
  name: string,
  texts: Record<string, string>,
  tools: readonly ToolDefinition[],
): Record<string, unknown> {
  const schema = tools.find((tool) => tool.function.name === name)?.function.parameters;
  const properties = isRecord(schema?.properties) ? schema.properties : {};
  return mapValues(texts, (text, key) => typed(text, allowedTypes(properties[key], schema)));
}
