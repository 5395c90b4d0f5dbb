// Checks one completion. Return true or false, a number, or a score with its reason.
import type { RewardInput, RewardResult } from "rlvr-ts/verify";

/** A line of problems.jsonl. The model sees only the prompt. */
interface Problem {
  prompt: string;
  year: number;
  month: number;
  day: number;
}

export default function reward({ response, row }: RewardInput<Problem>): RewardResult {
  const date = /^(\d{4})-(\d\d)-(\d\d)$/.exec(response.trim());
  if (!date) return { score: 0, reason: "not YYYY-MM-DD" };
  const [year, month, day] = date.slice(1).map(Number);
  const isRight = year === row.year && month === row.month && day === row.day;
  return { score: Number(isRight), answer: date[0] };
}
