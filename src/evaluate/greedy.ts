// The held-out measurement: one greedy answer to each problem, judged. Runs, pipelines and evaluations all use it.

import { at, groupBy } from "../base/arrays.js";
import type { Reporter } from "../base/progress.js";
import { progressCounter } from "../base/progress.js";
import type { Row } from "../data/types.js";
import type { Episodes } from "../rollout/episodes/episodes.js";
import { generateGroups } from "../rollout/roll-out.js";
import { tokenSource } from "../rollout/token-source.js";
import type { Completion, GroupRequest, Source } from "../rollout/types.js";
import type { SampleSource } from "../sampler/types.js";
import type { TextFormat } from "../text/prompt.js";
import type { Scorer } from "../verify/scorer.js";
import type { Judged } from "./judge.js";
import { judge } from "./judge.js";

export interface GreedyOptions {
  scorer: Scorer;
  maxTokens: number;
  /** Names the work in progress messages. */
  label: string;
  reporter: Reporter;
}

/** Greedy decoding draws nothing, so any seed will do. */
export function greedyRequests(rows: readonly Row[]): GroupRequest[] {
  return rows.map((row) => ({ row, seeds: [0] }));
}

export function answerGreedily<Request extends GroupRequest>(
  source: Source<Request>,
  requests: readonly Request[],
  { scorer, maxTokens, label, reporter }: GreedyOptions,
): Promise<(Judged & Pick<Completion, "ids">)[]> {
  const { signal } = reporter;
  const onGroup = progressCounter(reporter, label, requests.length);
  return generateGroups(
    source,
    requests,
    { maxTokens, temperature: 0, signal, onGroup },
    async (group, { row }) => ({ ...at(await judge(scorer, row, group, signal), 0), ids: at(group, 0).ids }),
  );
}

/** A model here, asked only once for each prompt. Some data sets repeat every problem a hundred times. */
export function greedySource(model: SampleSource, textFormat: TextFormat, episodes?: Episodes): Source {
  const source = tokenSource(model, textFormat, { episodes });
  // Episodes that open alike need not go on alike.
  if (episodes) return source;
  const known = new Map<string, Completion>();
  return {
    async generate(requests, options) {
      const byPrompt = [
        ...groupBy(requests.entries(), ([, { row }]) => textFormat.prompter.prompt(row).text),
      ];
      const answer = ([prompt, same]: (typeof byPrompt)[number], completion: Completion): void => {
        known.set(prompt, completion);
        for (const [index] of same) options.onCompletion(index, 0, completion);
      };
      const fresh = byPrompt.filter(([prompt]) => !known.has(prompt));
      for (const entry of byPrompt) {
        const completion = known.get(entry[0]);
        if (completion) answer(entry, completion);
      }
      const firsts = fresh.map(([, same]) => at(same, 0)[1]);
      await source.generate(firsts, {
        ...options,
        onCompletion: (index, _, completion) => answer(at(fresh, index), completion),
      });
    },
  };
}
