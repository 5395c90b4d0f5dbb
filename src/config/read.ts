// Configs from files: the user's own, and the recipes that ship with the package.

import { readdirSync, statSync } from "node:fs";
import { dirname } from "node:path";
import { InputError, refuseCycles } from "../base/errors.js";
import { isRecord } from "../base/objects.js";
import { packagePath } from "../base/paths.js";
import { readYaml } from "../data/formats/yaml.js";
import { resolveConfigPaths } from "./inputs.js";
import type { Config } from "./keys.js";

export const recipePrefix = "recipe:";

const largestJsonConfig = 2 ** 20;
const telltaleKeys = ["model", "endpoint", "rewards", "stages", "algorithm"];

function recipeFile(name: string): string {
  const names = readdirSync(packagePath("recipes")).flatMap((file) => /^(.+)\.yaml$/.exec(file)?.[1] ?? []);
  if (names.includes(name)) return packagePath("recipes", `${name}.yaml`);
  throw new InputError(`there is no ${recipePrefix}${name}. The recipes are ${names.join(", ")}.`);
}

/** The file that `source` names, which is a path or `recipe:NAME`. */
export function configFileOf(source: string): string {
  return source.startsWith(recipePrefix) ? recipeFile(source.slice(recipePrefix.length)) : source;
}

/** Reads YAML or JSON. Inputs are found from the file's folder, and `out` from the working folder. */
export function readConfig(source: string): Config {
  const file = configFileOf(source);
  const config = refuseCycles(readYaml(file), file);
  if (!isRecord(config)) throw new InputError(`${file}: a config holds keys such as model, data and rewards`);
  const { $schema: _, ...keys } = config;
  return resolveConfigPaths(keys, dirname(file));
}

/** For a command that takes either a config or rows. Only a `.json` file can be both, and its keys then decide. */
export function namesConfig(source: string): boolean {
  if (source.startsWith(recipePrefix) || /\.ya?ml$/i.test(source)) return true;
  try {
    const value = /\.json$/i.test(source) && statSync(source).size <= largestJsonConfig && readYaml(source);
    if (!isRecord(value) || "prompt" in value || "completion" in value) return false;
    return telltaleKeys.some((key) => key in value) || ("data" in value && !Array.isArray(value.data));
  } catch {
    // Reading it as rows names what is wrong with it.
    return false;
  }
}
