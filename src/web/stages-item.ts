// A run of several stages. Each stage that trains is a run of its own, and is shown below it.

import { existsSync } from "node:fs";
import { join } from "node:path";
import { InputError } from "../base/errors.js";
import { isHeld } from "../base/lock.js";
import type { PipelineRecord } from "../pipeline/folder.js";
import { pipelineEndingFile, readPipeline } from "../pipeline/folder.js";
import { baseName } from "../pipeline/plan.js";
import { compareStages, summarise } from "../pipeline/results.js";
import { count } from "../stats/figures.js";
import { readEnding } from "../store/ending.js";
import { layout, pipelineFile } from "../store/run-reader.js";
import { confine, stampOf } from "./confine.js";
import type { Item } from "./item.js";
import type { StagesView } from "./protocol.js";
import { methodOf } from "./run-item.js";
import { forSharing, shownState } from "./state.js";

export class StagesItem implements Item {
  readonly kind = "stages";
  readonly #folder: string;

  constructor(folder: string) {
    this.#folder = folder;
  }

  stamp(): string {
    const stamp = stampOf(
      [pipelineFile, pipelineEndingFile].map((name) => confine(this.#folder, join(this.#folder, name))),
    );
    return `${stamp},${isHeld(join(this.#folder, layout.lock))}`;
  }

  describe(): ReturnType<Item["describe"]> {
    const { config, done, results, firstReleaseSplit } = this.#record();
    const [file, lock] = [join(this.#folder, pipelineEndingFile), join(this.#folder, layout.lock)];
    // Format 1 recorded no ending, so the lack of one says nothing.
    const ending = firstReleaseSplit && !existsSync(file) ? undefined : readEnding(file, lock);
    const all = Array.isArray(config.stages) ? config.stages.length : done.length;
    const last = this.view(() => undefined).stages.findLast(({ heldOut }) => heldOut?.[0]?.change);
    const comparisons = (last?.heldOut ?? []).flatMap(({ set, change }) =>
      change ? [{ ...change, set, measure: "accuracy" as const }] : [],
    );
    return {
      ...shownState({ running: isHeld(lock), finished: results !== undefined, ending }),
      about: `${count(all, "stage")}${typeof config.model === "string" ? ` from ${forSharing(config.model)}` : ""}`,
      progress: { done: done.length, all },
      comparisons,
      headline: comparisons[0],
      warnings: 0,
    };
  }

  view(idOf: (folder: string) => string | undefined): StagesView {
    const { done, measures } = this.#record();
    const measured = new Map(measures.of);

    const stages = done.map(({ config, ...stage }, index) => {
      const earlier = done.slice(0, index).findLast(({ name }) => measured.has(name))?.name ?? baseName;
      return {
        added: compareStages(earlier, stage.name, measured),
        ...forSharing(stage),
        method: stage.files ? "sample" : methodOf(config),
        run: idOf(join(this.#folder, `${index + 1}-${stage.name}`)),
        ...summarise(stage.name, measured),
      };
    });
    return {
      kind: "stages",
      stages: [{ name: baseName, method: "", ...summarise(baseName, measured) }, ...stages],
    };
  }

  #record(): PipelineRecord {
    const record = readPipeline(this.#folder);
    if (record) return record;
    throw new InputError(`${this.#folder} no longer has its ${pipelineFile}`);
  }
}
