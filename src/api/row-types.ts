// Carries the type of a program's rows into its rewards, tools and agents. Types only: no row is checked against it.
import type { Agent, Environment, ToolSet } from "../config/agent-types.js";
import type { Row } from "../data/types.js";
import type { RewardSpec } from "../verify/spec.js";

/** An interface can't be passed as a `Row` until it is written out as a plain type, with a prompt. */
type AsRow<R> = { [Key in keyof R]: R[Key] } & (R extends Pick<Row, "prompt">
  ? unknown
  : Pick<Row, "prompt">);

/**
 * The rows as code sees them. A type that the caller names has only its own columns, so that a misspelt one is an
 * error. One that is found from `data` may have others, since `columns` and known layouts add some.
 */
export type RowType<Named, Found> = [Named] extends [never] ? Found & Row : AsRow<NoInfer<Named>>;

interface RowKeys<R> {
  rewards: RewardSpec<R>[];
  tools: ToolSet<R>;
  environment: Environment<R>;
  agent: Agent<R>;
}

/** `Config` with the code in it, and in its stages or arms, taking rows of type `R`. */
export type WithRows<Config, R> = Config extends (infer Item)[]
  ? KeysWithRows<Item, R>[]
  : KeysWithRows<Config, R>;

type KeysWithRows<Config, R> = {
  [Key in keyof Config]: Key extends keyof RowKeys<R>
    ? Exclude<Config[Key], RowKeys<Row>[Key]> | RowKeys<R>[Key]
    : Key extends "stages" | "sample" | "base"
      ? WithRows<Config[Key], R>
      : Key extends "arms"
        ? { [arm: string]: WithRows<Config[Key][keyof Config[Key]], R> }
        : Config[Key];
};

/** Lets `Found` be inferred from rows that are given in code. */
export interface RowsIn<Found> {
  data?: readonly Found[] | string | object | undefined;
}
