// Rewards made of other rewards: ensembles, and routing on a column.

import { at, groupBy, range } from "../base/arrays.js";
import { ColumnFinder } from "../data/columns.js";
import type { Ruling } from "./ruling.js";
import type { EnsembleName } from "./spec.js";
import type { RewardInput, Verdict } from "./types.js";

export interface TermResult extends Ruling {
  /** The score reached the reward's threshold. */
  passed: boolean;
}

/** A reward that is ready to call. */
export interface Reward {
  name: string;
  /** One result for each input, in order. Never rejects. */
  judge(inputs: RewardInput[]): Promise<TermResult[]>;
  sameAnswer(first: string, second: string): boolean;
  /** It, or a reward inside it, scores a prompt's completions together. */
  grouped: boolean;
  /** It, or a reward inside it, costs money or needs a model. */
  costly: boolean;
}

export function skipped(reason: string): TermResult {
  return { verdict: { score: 0, reason, skipped: true }, passed: false };
}

function traitsOf(members: Reward[]): Pick<Reward, "sameAnswer" | "grouped" | "costly"> {
  return {
    sameAnswer: (first, second) => members.some((member) => member.sameAnswer(first, second)),
    grouped: members.some((member) => member.grouped),
    costly: members.some((member) => member.costly),
  };
}

type Vote = TermResult & { name: string };

function ensembleScore(kind: EnsembleName, votes: Vote[]): number {
  if (kind === "min") return Math.min(...votes.map((vote) => vote.verdict.score ?? 0));
  const passes = votes.filter((vote) => vote.passed).length;
  return Number({ all: passes === votes.length, any: passes > 0, majority: 2 * passes > votes.length }[kind]);
}

function tally(kind: EnsembleName, everyone: Vote[]): TermResult {
  const applying = everyone.filter((vote) => !vote.verdict.skipped);
  if (applying.length === 0) return at(everyone, 0);
  const reason = applying
    .map(({ name, verdict }) => `${name}: ${verdict.reason ?? verdict.score}`)
    .join("; ");
  const votes = applying.filter((vote) => vote.verdict.score !== null);
  // `all` and `min` promise that every member agrees, which can't be known while one of them abstains.
  const needed = kind === "all" || kind === "min" ? applying.length : 1;
  if (votes.length < needed) return { verdict: { score: null, reason }, passed: false, fault: "nulls" };
  const score = ensembleScore(kind, votes);
  const passed = kind === "min" ? votes.every((vote) => vote.passed) : score === 1;
  const verdict: Verdict = { score, reason };
  const answered = votes.filter((vote) => vote.verdict.answer !== undefined);
  const source = answered.find((vote) => vote.passed === passed) ?? answered[0];
  if (source) verdict.answer = source.verdict.answer;
  const stepped = votes.find((vote) => vote.verdict.steps);
  if (stepped) verdict.steps = stepped.verdict.steps;
  // A member that failed is the ensemble's fault only if the others could not make up for it.
  const fault = passed ? undefined : votes.find((vote) => vote.fault)?.fault;
  return { verdict, passed, ...(fault && { fault }) };
}

export function ensemble(kind: EnsembleName, members: Reward[]): Reward {
  return {
    name: kind,
    ...traitsOf(members),
    async judge(inputs) {
      const results = await Promise.all(members.map((member) => member.judge(inputs)));
      return inputs.map((_, index) =>
        tally(
          kind,
          members.map(({ name }, member) => ({ name, ...at(at(results, member), index) })),
        ),
      );
    },
  };
}

export function route(column: string, cases: Map<string, Reward>, otherwise: Reward | undefined): Reward {
  return {
    name: "route",
    ...traitsOf([...cases.values(), ...(otherwise ? [otherwise] : [])]),
    async judge(inputs) {
      const results = new Array<TermResult>(inputs.length);
      const byValue = groupBy(range(inputs.length), (index) => {
        const value = new ColumnFinder(at(inputs, index).row).get(column) ?? "";
        return typeof value === "object" ? "" : String(value);
      });
      const judgeCase = async ([value, indices]: [string, number[]]): Promise<void> => {
        const judged = await (cases.get(value) ?? otherwise)?.judge(
          indices.map((index) => at(inputs, index)),
        );
        indices.forEach((index, place) => {
          results[index] = judged?.[place] ?? skipped(`no route for ${column} = ${JSON.stringify(value)}`);
        });
      };
      await Promise.all([...byValue].map(judgeCase));
      return results;
    },
  };
}
