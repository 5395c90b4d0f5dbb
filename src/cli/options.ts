// Flags that several commands share.

import { Option } from "commander";
import { parse } from "yaml";
import { InputError, messageOf, refuseCycles } from "../base/errors.js";
import { isRecord } from "../base/objects.js";
import type { RewardSpec } from "../verify/spec.js";

function parseYaml(text: string, flag: string): unknown {
  try {
    return refuseCycles(parse(text, { logLevel: "error" }), flag);
  } catch (error) {
    if (error instanceof InputError) throw error;
    throw new InputError(`${flag} is not valid YAML or JSON: ${messageOf(error).split("\n")[0]}`);
  }
}

/** A name, a path, or inline YAML or JSON: one spec or a list. Whoever uses the specs validates them. */
function parseRewards(text: string): RewardSpec[] {
  const inline = /^\s*(?:[{[]|use:\s)/.test(text);
  if (!inline) return [text];
  return [parseYaml(/^\s*use:[^\n]*$/.test(text) ? `{${text}}` : text, "--reward")].flat() as RewardSpec[];
}

/** Repeatable. Its value, `options.reward`, is a `RewardSpec[]` or undefined. */
export function rewardOption(): Option {
  const help = "a built-in's name, a .ts or .js module, or '{use: NAME, OPTION: VALUE}' (repeatable)";
  return new Option("--reward <spec>", help).argParser((text, earlier: RewardSpec[] | undefined) => [
    ...(earlier ?? []),
    ...parseRewards(text),
  ]);
}

/** Repeatable. Its value, `options.columns`, maps fields to the columns that hold them. */
export function columnsOption(): Option {
  const help = "the column that holds a field, as in answer=gold (repeatable, or separated by commas)";
  return new Option("--columns <field=column>", help).argParser((text, earlier: object | undefined) => {
    if (text.trimStart().startsWith("{")) return { ...earlier, ...(parseYaml(text, "--columns") as object) };
    const pairs = text.split(/,(?=\s*\w+=)/).map((pair) => /^\s*(\w+)=(.+)$/.exec(pair)?.slice(1));
    if (pairs.includes(undefined)) throw new InputError("--columns: write FIELD=COLUMN, as in answer=gold");
    return { ...earlier, ...Object.fromEntries(pairs as string[][]) };
  });
}

/** Repeatable. Its value, `options.set`, is for `applySettings`. */
export function setOption(): Option {
  return new Option("--set <key=value>", "set any key, as in rewards.0.weight=2 (repeatable)").argParser(
    (text, earlier: string[] | undefined) => [...(earlier ?? []), text],
  );
}

/** The typed value of a flag: a number, a boolean, null, an inline list or object, or else the text itself. */
export function parseValue(text: string, flag: string): unknown {
  const typed = /^\s*(?:[{["']|(?:true|false|null|[-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?)\s*$)/i.test(text);
  return typed ? parseYaml(text, flag) : text;
}

function withValue(holder: unknown, path: string[], value: unknown, flag: string): unknown {
  const [key, ...rest] = path;
  if (key === undefined) return value;
  if (Array.isArray(holder)) {
    if (!/^\d+$/.test(key) || Number(key) > holder.length) {
      throw new InputError(`${flag}: "${key}" is not a place in the list. Use 0 to ${holder.length}.`);
    }
    const item = holder[Number(key)];
    // A reward that is written as a bare name or function takes options in its long form.
    const long = rest.length > 0 && ["string", "function"].includes(typeof item) ? { use: item } : item;
    return holder.toSpliced(Number(key), 1, withValue(long, rest, value, flag));
  }
  const record = isRecord(holder) ? holder : {};
  const inner = Object.hasOwn(record, key) ? record[key] : undefined;
  // An algorithm that is written as a bare name takes options in its long form.
  const long = key === "algorithm" && rest.length > 0 && typeof inner === "string" ? { use: inner } : inner;
  return { ...record, [key]: withValue(long, rest, value, flag) };
}

/** A copy of `config` with each `a.b=value` applied in order. A number in a key is a place in a list. */
export function applySettings(
  config: Record<string, unknown>,
  settings: readonly string[] = [],
): Record<string, unknown> {
  return settings.reduce((result, setting) => {
    const equals = setting.indexOf("=");
    const key = equals < 0 ? setting : setting.slice(0, equals).trim();
    const path = key.split(".");
    const flag = `--set ${key}`;
    if (equals < 0 || path.includes("")) throw new InputError(`${flag}: write KEY=VALUE, as in lora.rank=8`);
    if (path.some((part) => ["__proto__", "constructor", "prototype"].includes(part))) {
      throw new InputError(`${flag}: no such key`);
    }
    const value = parseValue(setting.slice(equals + 1), flag);
    return withValue(result, path, value, flag) as Record<string, unknown>;
  }, config);
}
