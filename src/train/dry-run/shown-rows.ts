// A few rows exactly as the model reads them, with the tokens that are trained.
import { at, range } from "../../base/arrays.js";
import type { EpisodeLog } from "../../data/episode.js";
import { placeOf } from "../../data/source.js";
import type { Row } from "../../data/types.js";
import { trainsScorer } from "../../objective/presets.js";
import type { RolloutRecord } from "../../store/run-records.js";
import type { Tokenizer } from "../../text/tokenizer.js";
import { encodeExample, shapeOf } from "../examples.js";
import type { MethodContext } from "../method.js";
import type { ShownRow } from "./types.js";

const shownRows = 3;

export type Rollout = RolloutRecord & { episode?: EpisodeLog };

type ShownSequence = ShownRow["sequences"][number];

/** Unlike `decode`, it keeps the tokens that open and close a text. */
function spell(tokenizer: Tokenizer, ids: readonly number[], trained: readonly boolean[]): ShownSequence {
  const stream = tokenizer.textStream();
  const spans: ShownSequence["spans"] = [];
  for (const [position, id] of ids.entries()) {
    const isMarker = tokenizer.eosIds.includes(id) || tokenizer.controlIds.has(id);
    const text = stream.push(id) || (isMarker ? tokenizer.tokenOf(id) : "");
    const isTrained = trained[position] ?? false;
    const last = spans.at(-1);
    if (last?.trained === isTrained) last.text += text;
    else spans.push({ text, trained: isTrained });
  }
  return { tokens: ids.length, spans };
}

function sequencesOf(row: Row, { settings: { algorithm }, textFormat }: MethodContext): ShownSequence[] {
  const { tokenizer, prompter } = textFormat;
  if (algorithm.kind === "online") return [spell(tokenizer, prompter.prompt(row).ids, [])];
  return encodeExample(algorithm, row, textFormat).map(({ prompt, completion, mask, labels }) => {
    // A scorer is trained where its head is read.
    const read = labels?.map(({ position }) => position) ?? [completion.length - 1];
    const isTrained = (position: number): boolean =>
      trainsScorer(algorithm.use) ? read.includes(position) : mask?.[position] !== 0;
    const trained = [...prompt.map(() => false), ...range(completion.length).map(isTrained)];
    return spell(tokenizer, [...prompt, ...completion], trained);
  });
}

/** The first rows that training takes, with those of a new shape first, since they have more to show. */
export function showRows(context: MethodContext): ShownRow[] {
  const { rows, rowAt, episodes, settings } = context;
  // What an episode shows the model is not the row's to say.
  if (episodes && settings.algorithm.kind === "online") return [];
  const first = range(Math.min(rows.length, 50)).map((position) => at(rows, rowAt(position)));
  const shapes = first.map(shapeOf);
  const novel = first.filter((_, index) => shapes.indexOf(at(shapes, index)) === index);
  return [...new Set([...novel, ...first])]
    .slice(0, shownRows)
    .map((row) => ({ place: placeOf(row), sequences: sequencesOf(row, context) }));
}

/** Under tools, an environment or an agent, only playing an episode tells what the model reads. */
export function showEpisodes(rollouts: readonly Rollout[], { rows, textFormat }: MethodContext): ShownRow[] {
  const played = rollouts.flatMap(({ row, episode }) =>
    episode?.turns.some(({ message }) => message !== undefined) ? [[row, episode] as const] : [],
  );
  return [...new Map(played)].slice(0, shownRows).map(([row, { messages, tools, turns }]) => {
    const isSampled = (index: number): boolean => turns.some(({ message }) => message === index);
    const weighted = messages.map((turn, index) =>
      turn.role === "assistant" && !isSampled(index) ? { ...turn, weight: 0 } : turn,
    );
    const { ids, trained } = textFormat.prompter.conversation(weighted, tools);
    return { place: placeOf(at(rows, row)), sequences: [spell(textFormat.tokenizer, ids, trained)] };
  });
}
