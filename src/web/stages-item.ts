// A run of several stages. Each stage that trains is a run of its own, and is shown below it.

import { join } from "node:path";
import { InputError } from "../base/errors.js";
import { isHeld } from "../base/lock.js";
import { type PipelineRecord, readPipeline, recordFile } from "../pipeline/folder.js";
import { summarise } from "../pipeline/results.js";
import { count } from "../stats/figures.js";
import { layout } from "../store/run-reader.js";
import { confine, stampOf } from "./confine.js";
import type { Item } from "./item.js";
import type { StagesView } from "./protocol.js";
import { methodOf } from "./run-item.js";

export class StagesItem implements Item {
  readonly kind = "stages";
  readonly #folder: string;

  constructor(folder: string) {
    this.#folder = folder;
  }

  stamp(): string {
    const stamp = stampOf([confine(this.#folder, join(this.#folder, recordFile))]);
    return `${stamp},${isHeld(join(this.#folder, layout.lock))}`;
  }

  describe(): ReturnType<Item["describe"]> {
    const { config, done, results } = this.#record();
    const all = Array.isArray(config.stages) ? config.stages.length : done.length;
    const last = this.view(() => undefined).stages.findLast(({ heldOut }) => heldOut?.[0]?.change);
    const { set = "", change } = last?.heldOut?.[0] ?? {};
    return {
      state: results ? "finished" : isHeld(join(this.#folder, layout.lock)) ? "running" : "stopped",
      about: `${count(all, "stage")}${typeof config.model === "string" ? ` from ${config.model}` : ""}`,
      progress: { done: done.length, all },
      headline: change && { ...change, set, measure: "accuracy" },
      warnings: 0,
    };
  }

  view(idOf: (folder: string) => string | undefined): StagesView {
    const { done, measures } = this.#record();
    const measured = new Map(measures.of);
    const base = measured.get("base");
    const stages = done.map(({ config, ...stage }, index) => {
      const own = measured.get(stage.name);
      return {
        ...stage,
        method: stage.files ? "sample" : methodOf(config),
        run: idOf(join(this.#folder, `${index + 1}-${stage.name}`)),
        ...(own && summarise(own, base)),
      };
    });
    return {
      kind: "stages",
      stages: [{ name: "base", method: "", ...(base && summarise(base)) }, ...stages],
    };
  }

  #record(): PipelineRecord {
    const record = readPipeline(this.#folder);
    if (record) return record;
    throw new InputError(`${this.#folder} no longer has its ${recordFile}`);
  }
}
