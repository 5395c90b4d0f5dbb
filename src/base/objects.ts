import { isDeepStrictEqual } from "node:util";

type Fields = Record<string, unknown>;

export function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

export function pick(fields: object, keeps: (key: string, value: unknown) => boolean): Fields {
  return Object.fromEntries(Object.entries(fields).filter(([key, value]) => keeps(key, value)));
}

export function withoutUndefined(fields: object): Fields {
  return pick(fields, (_, value) => value !== undefined);
}

export function mapValues<Value, Result>(
  fields: Readonly<Record<string, Value>>,
  change: (value: Value, key: string) => Result,
): Record<string, Result> {
  return Object.fromEntries(Object.entries(fields).map(([key, value]) => [key, change(value, key)]));
}

/** One phrase for each value that differs, such as `lora.rank was 8, and is now 16`. */
export function describeDifferences(before: unknown, after: unknown, path = ""): string[] {
  if (isDeepStrictEqual(before, after)) return [];
  const areLists = Array.isArray(before) && Array.isArray(after) && before.length === after.length;
  if ((isRecord(before) && isRecord(after)) || (areLists && before.every(isRecord))) {
    const [was, is] = [before, after] as [Fields, Fields];
    return Object.keys({ ...was, ...is }).flatMap((key) =>
      describeDifferences(was[key], is[key], path ? `${path}.${key}` : key),
    );
  }
  const shown = (value: unknown): string => JSON.stringify(value)?.slice(0, 300) ?? "unset";
  return [`${path} was ${shown(before)}, and is now ${shown(after)}`];
}
