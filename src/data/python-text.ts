// Values written as Python writes them, which is how models saw them in training.
import { LosslessNumber } from "lossless-json";
import { isRecord } from "../base/objects.js";

function write(value: unknown, writeScalar: (scalar: unknown) => string): string {
  if (value instanceof LosslessNumber) return value.value;
  if (Array.isArray(value)) return `[${value.map((item) => write(item, writeScalar)).join(", ")}]`;
  if (!isRecord(value)) return writeScalar(value);
  const entries = Object.entries(value)
    .filter(([, inner]) => inner !== undefined)
    .map(([key, inner]) => `${writeScalar(key)}: ${write(inner, writeScalar)}`);
  return `{${entries.join(", ")}}`;
}

/** As `json.dumps` with `ensure_ascii=False`. */
export function pythonJson(value: unknown): string {
  return write(value, (scalar) => JSON.stringify(scalar));
}

/** As `repr`. */
export function pythonRepr(value: unknown): string {
  return write(value, (scalar) => {
    if (scalar === null) return "None";
    if (typeof scalar === "boolean") return scalar ? "True" : "False";
    if (typeof scalar !== "string") return String(scalar);
    const escaped = JSON.stringify(scalar).slice(1, -1).replaceAll('\\"', '"');
    return scalar.includes("'") && !scalar.includes('"')
      ? `"${escaped}"`
      : `'${escaped.replaceAll("'", "\\'")}'`;
  });
}
