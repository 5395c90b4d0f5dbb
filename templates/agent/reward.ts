// Checks one episode. `result` is what the agent returned.
import type { RewardInput } from "rlvr-ts/verify";
import type { Problem } from "./agent.js";

export default function reward({ result, row }: RewardInput<Problem>): boolean {
  return String(result).trim().replace(/\.$/, "") === row.answer;
}
