// A flag for each top-level key of a config's schema, and the config that the flags make.

import type { Command } from "commander";
import { z } from "zod";
import type { Config } from "../config/keys.js";
import { applySettings, columnsOption, parseValue, rewardOption, setOption } from "./options.js";

type Shape = Record<string, z.ZodType>;
function flagOf(key: string): string {
  return `--${key.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`)}`;
}

function innerOf(schema: z.ZodType): z.ZodType {
  return schema instanceof z.ZodOptional || schema instanceof z.ZodDefault
    ? innerOf(schema.unwrap() as z.ZodType)
    : schema;
}

export function addConfigFlags(command: Command, shape: Shape): void {
  for (const [key, schema] of Object.entries(shape)) {
    if (key === "rewards" || key === "columns") {
      command.addOption(key === "rewards" ? rewardOption() : columnsOption());
      continue;
    }
    const fallback =
      schema instanceof z.ZodDefault ? ` Default: ${JSON.stringify(schema.def.defaultValue)}.` : "";
    const inner = innerOf(schema);
    // A flag that may be true needs no value.
    const mayBeTrue =
      inner instanceof z.ZodUnion && inner.options.some((option) => option instanceof z.ZodBoolean);
    const value = inner instanceof z.ZodBoolean ? "[true|false]" : mayBeTrue ? "[value]" : "<value>";
    command.option(`${flagOf(key)} ${value}`, `${schema.description ?? ""}${fallback}`);
  }
  command.addOption(setOption());
}

/** `base`, then the flags, then each `--set`. A key that takes only text gets it as typed. */
export function configFromFlags(base: Config, flags: Config, shape: Shape): Config {
  const config = { ...base, ...(flags.reward !== undefined && { rewards: flags.reward }) };
  const given = Object.entries(shape).flatMap(([key, schema]) => {
    const text = flags[key];
    if (text === undefined) return [];
    // A stop string such as [/INST] is no list. One of stop strings has them in quotes.
    const isText =
      innerOf(schema) instanceof z.ZodString || (key === "stop" && /^\[(?!\s*["'\]])/.test(String(text)));
    const typed = typeof text === "string" && !isText;
    return [[key, typed ? parseValue(text, flagOf(key)) : text] as const];
  });
  return applySettings({ ...config, ...Object.fromEntries(given) }, flags.set as string[] | undefined);
}
