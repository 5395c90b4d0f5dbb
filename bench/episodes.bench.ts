// `npm run bench -- episodes`: what an episode's turns cost the sampler, and what slow tools cost a step.
import { at, range } from "../src/base/arrays.js";
import { Model } from "../src/engine/model.js";
import { findModel } from "../src/store/find-model.js";
import { play } from "../test/support/episodes.js";
import { trainInChild } from "./speed/ours.js";

const goOn = { messages: [{ role: "user" as const, content: "And then?" }] };

async function tokensOfEightTurns(): Promise<string> {
  const model = await Model.open({ files: await findModel("random:tiny", {}) });
  const episodes = await play({ environment: () => ({ step: () => goOn }) }, model, { maxTokens: 8 });
  const { calls } = at(episodes, 0);
  const own = at(calls, -1).promptIds.length + at(calls, -1).sample.ids.length;
  const run = await model.tokensRun();
  await model.close();
  return `An episode of ${calls.length} turns and ${own} tokens ran ${run} through the sampler: ${(run / own).toFixed(2)} times.`;
}

/** Seconds to sample 256 episodes of three turns, in which each turn ends with a wait. */
function samplingSeconds(waitSeconds: number): number {
  const { steps } = trainInChild({
    model: "random:tiny",
    data: range(32).map((index) => ({ prompt: `Problem ${index}` })),
    observations: ["And then?", "And last?"],
    waitSeconds,
    rewards: ["random"],
    promptsPerStep: 32,
    groupSize: 8,
    maxTokens: 8,
    steps: 2,
  });
  return at(steps, -1).sample_time ?? Number.NaN;
}

export async function run(): Promise<void> {
  console.log(await tokensOfEightTurns());
  const [prompt, slow] = [samplingSeconds(0), samplingSeconds(1)];
  console.log(
    `256 episodes of 3 turns take ${prompt.toFixed(2)} s, and ${slow.toFixed(2)} s when each turn waits a second: ` +
      `${((slow - prompt) / 3).toFixed(2)} s more a turn.`,
  );
}
