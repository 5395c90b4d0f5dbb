// Episodes against a sampler that says what a script tells it to. All else is real: the template, the ids, the
// parsing, the tools and the scorer.
import { withCleanUps } from "../../src/base/clean-up.js";
import { Episodes } from "../../src/rollout/episodes/episodes.js";
import { openScorer } from "../../src/rollout/rewards.js";
import { rollOut, seedsFor } from "../../src/rollout/roll-out.js";
import { loadTextFormat } from "../../src/rollout/text-format.js";
import { tokenSource } from "../../src/rollout/token-source.js";
import { findModel } from "../../src/store/find-model.js";

export const textFormat = loadTextFormat(await findModel("random:tiny", {}), {});

export const call = (name: string, args: object = {}) =>
  `<tool_call>\n${JSON.stringify({ name, arguments: args })}\n</tool_call>`;

/** `script` is the replies in turn, of which the last repeats, or a function of the turn and the prompt's text. */
export function scriptedSampler(script) {
  const { tokenizer } = textFormat;
  const rounds: number[] = [];
  const replyTo = (ids: number[]) => {
    const prompt = tokenizer.decode(ids);
    const turn = prompt.split("<|assistant|>").length - 2;
    return Array.isArray(script) ? script[Math.min(turn, script.length - 1)] : script(turn, prompt);
  };
  const sample = async ({ prompts, maxTokens: cap }) => {
    rounds.push(prompts.flatMap(({ seeds }) => seeds).length);
    return prompts.map(({ ids, seeds, maxTokens = cap }) =>
      seeds.map(() => {
        const whole = [...tokenizer.encode(replyTo(ids)), tokenizer.endOfTurnId];
        const kept = whole.slice(0, maxTokens);
        return {
          ids: kept,
          logp: kept.map(() => -1),
          entropy: kept.map(() => 1),
          truncated: kept.length < whole.length,
        };
      }),
    );
  };
  return { sample, rounds };
}

/** Every scored episode, by row and then by seed. */
export function play(
  settings,
  script,
  { rows = [{ prompt: "Go." }], count = 1, maxTokens = 400, signal = undefined, onWarning = undefined } = {},
) {
  return withCleanUps(async (onClose) => {
    const episodes = await Episodes.open(settings, { onWarning }, onClose);
    const scorer = await openScorer(settings.rewards ?? [() => 1], settings);
    onClose(() => scorer.close());
    const source = tokenSource(script.sample ? script : scriptedSampler(script), textFormat, { episodes });
    const requests = rows.map((row, index) => ({ row, seeds: seedsFor([index], count) }));
    return (await rollOut(source, scorer, requests, { maxTokens, temperature: 1, signal })).flat();
  });
}

export const resultsOf = ({ episode }) =>
  episode.messages.filter(({ role }) => role === "tool").map(({ content }) => content);

export const extendsEachOther = (calls) =>
  calls.slice(1).every(({ promptIds }, index) => {
    const before = [...calls[index].promptIds, ...(calls[index].tokenIds ?? calls[index].sample.ids)];
    return String(promptIds.slice(0, before.length)) === String(before);
  });
