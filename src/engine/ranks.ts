// The processes that mpirun or srun started, or this one alone. Every rank must make the same calls in the same order.
import { deserialize, serialize } from "node:v8";
import { at } from "../base/arrays.js";
import { RunError } from "../base/errors.js";
import { launchPlace } from "../base/launch.js";
import { ensureMpiAddon } from "../setup/index.js";
import { startEngine } from "./start.js";

export interface Ranks {
  rank: number;
  size: number;
  /** Every rank's value, in rank order. Values must be plain data. */
  gather<T>(value: T): Promise<T[]>;
  /** Ends this rank's part. Without it, its exit ends the whole job as failed. */
  leave(): Promise<void>;
}

export const alone: Ranks = { rank: 0, size: 1, gather: async (value) => [value], leave: async () => {} };

/** From here on, every model's update first sums its gradient over the ranks. MPI starts once in a process. */
export async function joinRanks(onProgress: (message: string) => void): Promise<Ranks> {
  if (launchPlace().size === 1) return alone;
  const { client } = await startEngine(onProgress);
  const [rank, size] = await client.call("joinRanks", [await ensureMpiAddon(onProgress)]);
  if (size !== launchPlace().size) {
    throw new RunError(
      `${launchPlace().size} tasks were started, but MPI sees ${size}. Start them with srun --mpi=pmix, or with the mpirun that belongs to mpicxx.`,
    );
  }
  return {
    rank,
    size,
    gather: async (value) =>
      (await client.call("gather", [serialize(value)])).map((bytes) => deserialize(bytes)),
    leave: () => client.call("leaveRanks", []),
  };
}

/** This rank's run of `items`. Neighbours stay together, since they tend to share a prompt. */
export function shareOf<Item>({ rank, size }: Ranks, items: readonly Item[]): Item[] {
  return items.slice(
    Math.floor((items.length * rank) / size),
    Math.floor((items.length * (rank + 1)) / size),
  );
}

/** Each rank does `work` on its share, and all get every result, in the order of `items`. */
export async function mapOverRanks<Item, Result>(
  ranks: Ranks,
  items: readonly Item[],
  work: (share: Item[]) => Promise<Result[]>,
): Promise<Result[]> {
  return (await ranks.gather(await work(shareOf(ranks, items)))).flat(1);
}

/** Rank 0's value. */
export async function fromLeader<T>(ranks: Ranks, value?: T): Promise<T> {
  return at(await ranks.gather([value]), 0)[0] as T;
}
