// A pipeline on several ranks. Rank 0 runs it, and calls the others in for each stage that trains. They read earlier
// stages' results from the pipeline's folder, so all ranks must see it.

import { existsSync } from "node:fs";
import { at } from "../base/arrays.js";
import { InputError } from "../base/errors.js";
import type { Config } from "../config/keys.js";
import { alone, fromLeader, type Ranks } from "../engine/ranks.js";
import { HeldOutMeasure } from "./measure.js";
import { defaultsOf, planStages } from "./plan.js";
import type { PipelineResult } from "./results.js";
import { type PipelineControls, runStage } from "./stage.js";

type Order = { stage: number; root: string } | { result: PipelineResult };

export async function announce(ranks: Ranks = alone, order: Order): Promise<void> {
  await fromLeader(ranks, order);
}

/** Takes part in the stages that rank 0 announces, and returns its result. */
export async function followStages(
  config: Config,
  controls: PipelineControls & { ranks: Ranks },
): Promise<PipelineResult> {
  const stages = planStages(config);
  let heldOut: HeldOutMeasure | undefined;
  for (;;) {
    const order = await fromLeader<Order>(controls.ranks);
    if ("result" in order) return order.result;
    const { stage, root } = order;
    if (!existsSync(root))
      throw new InputError(
        `out: rank ${controls.ranks.rank} can't see ${root}. Put it on a disk that all ranks share.`,
      );
    heldOut ??= await HeldOutMeasure.load(defaultsOf(config), stages, root, controls);
    await runStage(at(stages, stage), { root, earlier: stages.slice(0, stage), controls }, heldOut);
  }
}
