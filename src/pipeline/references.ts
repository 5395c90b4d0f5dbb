// `stage:NAME`, wherever a config names a model or data.

import { join } from "node:path";
import { at } from "../base/arrays.js";
import { InputError } from "../base/errors.js";
import { isRecord } from "../base/objects.js";
import { mapInputs } from "../config/inputs.js";
import type { Config } from "../config/keys.js";
import type { FormatName } from "../config/sample.js";
import type { RewardSpec } from "../verify/spec.js";
import { mapLeaves } from "../verify/stored-spec.js";
import type { Stage } from "./plan.js";

const prefix = "stage:";

/** What each format writes. An inherited `columns` must not put something else in their place. */
const writtenColumns: Record<FormatName, string[]> = {
  best: ["completion"],
  sft: ["completion"],
  pairs: ["chosen", "rejected"],
  orm: ["completion", "label"],
  prm: ["steps", "labels"],
  prompts: [],
};

function isReference(value: unknown): value is string {
  return typeof value === "string" && value.startsWith(prefix);
}

export interface Linked {
  config: Config;
  /** The stages that each key refers to, such as `data`. */
  needs: Record<string, Stage[]>;
}

/** Puts the folders and files of `earlier` stages, which need not exist yet, in place of the references to them. */
export function link(config: Config, earlier: readonly Stage[], root: string): Linked {
  const needs: Linked["needs"] = {};

  function find(key: string, name: string): Stage {
    const stage = earlier.find((one) => one.name === name);
    if (stage) {
      needs[key] = [...(needs[key] ?? []), stage];
      return stage;
    }
    const names = earlier.map((one) => one.name).join(", ") || "none";
    throw new InputError(`${key}: no earlier stage is named ${name}. Those before it: ${names}.`);
  }

  function model(value: unknown, key: string): unknown {
    if (!isReference(value)) {
      const isBare = config.endpoint === undefined && earlier.some(({ name }) => name === value);
      if (isBare) throw new InputError(`${key}: ${value} is a stage, so write ${prefix}${value}`);
      return value;
    }
    const stage = find(key, value.slice(prefix.length));
    if (stage.makes === "data") throw new InputError(`${key}: ${value} writes data, and trains no model`);
    if (key !== "model" && stage.makes !== "scorer")
      throw new InputError(`${key}: ${value} is ${stage.method}. Name a reward-model, orm or prm stage.`);
    return join(root, stage.folder);
  }

  function reward(spec: RewardSpec, key: string): unknown {
    return mapLeaves(spec, (leaf) =>
      leaf.use === "model" ? { ...leaf, model: model(leaf.model, key) } : leaf,
    );
  }

  function source(value: unknown, key: string): unknown {
    const options = isRecord(value) ? value : { file: value };
    if (!isReference(options.file)) return value;
    const [name = "", asked] = options.file.slice(prefix.length).split("/");
    const { folder, formats, makes, config: own } = find(key, name);
    if (makes !== "data") {
      if (value === `${prefix}${name}`) return mapInputs({ [key]: own.data }, changes)[key];
      throw new InputError(
        `${key}: ${name} trains, so its data is named only as ${prefix}${name}, with no options`,
      );
    }
    const format =
      asked === undefined && formats.length === 1 ? at(formats, 0) : formats.find((one) => one === asked);
    if (!format)
      throw new InputError(
        `${key}: name one of ${formats.map((one) => `${prefix}${name}/${one}`).join(", ")}`,
      );
    const columns = Object.fromEntries(writtenColumns[format].map((column) => [column, column]));
    return {
      ...options,
      file: join(root, folder, `${format}.jsonl`),
      columns: { ...columns, ...(options.columns as object) },
    };
  }

  const changes = { model, source, reward };
  return { config: mapInputs(config, changes), needs };
}
