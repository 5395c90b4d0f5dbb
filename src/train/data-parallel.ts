// Data-parallel training. Rank 0 runs the loop and owns the run's folder; the others take each step with it.
// All hold the same weights throughout, since all apply the same summed gradient.
import { appendFileSync, createReadStream, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fromLeader, type Ranks } from "../engine/ranks.js";
import type { Method } from "./method.js";

type Order<Result> = { step: number; state: unknown } | { result: Result };

/** Rank 0's weights and moments go to the others, which need not see its disk. */
async function copyState(ranks: Ranks, { models }: Method): Promise<void> {
  const folder = mkdtempSync(join(tmpdir(), "rlvr-"));
  try {
    for (const [name, model] of Object.entries(models)) {
      const file = join(folder, name);
      if (ranks.rank === 0) {
        await model.saveState(file);
        for await (const bytes of createReadStream(file, { highWaterMark: 1 << 22 }))
          await fromLeader(ranks, bytes);
        await fromLeader(ranks, null);
        continue;
      }
      const next = (): Promise<Uint8Array | null> => fromLeader(ranks);
      for (let bytes = await next(); bytes; bytes = await next()) appendFileSync(file, bytes);
      await model.restoreState(file);
    }
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}

/** `method` for rank 0's loop: each of its steps is first announced to the others. */
export function leading(ranks: Ranks, method: Method): Method {
  if (ranks.size === 1) return method;
  let first = true;
  return {
    models: method.models,
    generates: method.generates,
    measure: method.measure?.bind(method),
    diagnose: method.diagnose?.bind(method),
    async step(step, state) {
      await fromLeader<Order<never>>(ranks, { step, state });
      if (first && step > 1) await copyState(ranks, method);
      first = false;
      return method.step(step, state);
    },
  };
}

/** Sends rank 0's result to the other ranks, which ends their `follow`. */
export async function announceResult<Result>(ranks: Ranks, result: Result): Promise<Result> {
  await fromLeader<Order<Result>>(ranks, { result });
  return result;
}

/** Takes the steps that rank 0 announces, and returns its result. */
export async function follow<Result>(ranks: Ranks, method: Method): Promise<Result> {
  for (let first = true; ; first = false) {
    const order = await fromLeader<Order<Result>>(ranks);
    if ("result" in order) return order.result;
    if (first && order.step > 1) await copyState(ranks, method);
    await method.step(order.step, order.state);
  }
}
