import { createHash } from "node:crypto";
import { isRecord } from "./objects.js";

function bigintAsText(_: string, value: unknown): unknown {
  return typeof value === "bigint" ? String(value) : value;
}

/** `JSON.stringify` for users' rows, which may hold a bigint. */
export function toJson(value: unknown): string {
  return JSON.stringify(value, bigintAsText);
}

/** JSON that does not depend on the order of keys. Stored hashes rest on its exact text. */
export function canonicalJson(value: unknown): string {
  return JSON.stringify(value, (key, inner: unknown) =>
    isRecord(inner)
      ? Object.fromEntries(Object.entries(inner).sort(([a], [b]) => (a < b ? -1 : 1)))
      : bigintAsText(key, inner),
  );
}

export function sha256(text: string): string {
  return createHash("sha256").update(text).digest("hex");
}

/** Whether JSON gives the value back as it is, apart from fields that are undefined. */
export function isPlainData(value: unknown): boolean {
  if (typeof value !== "object" || value === null)
    return (
      !["function", "bigint", "symbol"].includes(typeof value) &&
      (typeof value !== "number" || Number.isFinite(value))
    );
  const isPlain = Array.isArray(value) || [Object.prototype, null].includes(Object.getPrototypeOf(value));
  return isPlain && Object.values(value).every(isPlainData);
}
