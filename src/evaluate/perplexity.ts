// How well a model predicts plain text: its perplexity, and whether its next-token probabilities mean what they say.
import { at, chunks, mean, sum } from "../base/arrays.js";
import { codeOf, InputError } from "../base/errors.js";
import { decodeText, openBytes } from "../data/formats/text.js";
import type { Model } from "../engine/model.js";
import type { Sequence } from "../model/packing.js";
import { brierScore, calibration, type Prediction } from "../stats/calibration.js";
import { type PairedDifference, pairedDifference } from "../stats/paired.js";
import type { PassageMeasure, TextMeasure } from "../store/run-records.js";
import type { TextFormat } from "../text/prompt.js";
import { generalText } from "./general-text.js";

/** Only the start of a longer file is read, so that a probe costs seconds. */
const mostCharacters = 20_000;
const windowTokens = 128;
/** At this temperature the likeliest token takes all the probability. */
const cold = 1e-3;

export interface TextOptions {
  model: Model;
  textFormat: TextFormat;
  /** From `readText`. */
  text: readonly string[];
  signal?: AbortSignal;
}

/** The start of a text file, or by default the built-in general text. */
export async function readText(file?: string): Promise<readonly string[]> {
  if (file === undefined) return generalText;
  let text = "";
  try {
    const { bytes, close } = await openBytes(file);
    for await (const piece of decodeText(file, bytes)) {
      text += piece;
      if (text.length >= mostCharacters) break;
    }
    close();
  } catch (error) {
    const code = codeOf(error);
    if (!code) throw error;
    throw new InputError(`${file}: ${code === "ENOENT" ? "no such file" : `not readable as text (${code})`}`);
  }
  if (text.trim().length >= 100) return [text.slice(0, mostCharacters)];
  throw new InputError(
    `${file} is too short to measure perplexity on. Give at least 100 characters of text.`,
  );
}

/** A window opens as plain text does in training: with BOS, or else with the EOS of a text before it. */
function windowsOf(text: readonly string[], { tokenizer, maxPositions }: TextFormat): Sequence[] {
  const prompt = tokenizer.bosIds.length > 0 ? tokenizer.bosIds : [tokenizer.eosId];
  const size = Math.min(windowTokens, maxPositions - prompt.length);
  return text
    .flatMap((passage) => chunks(tokenizer.encode(passage), size))
    .map((completion) => ({ prompt, completion }));
}

type Token = Prediction & { loss: number };

function summarise(tokens: readonly Token[]): PassageMeasure {
  return {
    tokens: tokens.length,
    loss: mean(tokens.map(({ loss }) => loss)),
    confidence: mean(tokens.map(({ confidence }) => confidence)),
    hits: mean(tokens.map(({ correct }) => Number(correct))),
    brier: mean(tokens.map(brierScore)),
  };
}

export async function measureText({ model, textFormat, text, signal }: TextOptions): Promise<TextMeasure> {
  const windows = windowsOf(text, textFormat);
  const plain = await model.measure(windows, { read: "tokens", signal });
  const sharp = await model.measure(windows, { read: "tokens", temperature: cold, signal });
  // A pass gives only the actual token's log-prob. When cold, that is its logit's distance from the highest,
  // over the temperature, which yields the likeliest token's probability too.
  const passages = plain.map(({ logp = [] }, index) =>
    Array.from(logp, (actual, place): Token => {
      const behind = at(at(sharp, index).logp ?? [], place);
      const confidence = Math.min(1, Math.exp(actual - cold * behind));
      return { loss: -actual, confidence, correct: behind > -Math.LN2 };
    }),
  );
  const whole = summarise(passages.flat());
  return {
    ...whole,
    perplexity: Math.exp(whole.loss),
    ece: calibration(passages.flat()).ece,
    passages: passages.map(summarise),
  };
}

/**
 * The temperature, from 0.05 to 20, under which the text is likeliest. The loss has one minimum, where it equals
 * the entropy, so a secant search kept inside a bracket needs few passes.
 */
export async function fitTextTemperature({ model, textFormat, text, signal }: TextOptions): Promise<number> {
  const windows = windowsOf(text, textFormat);
  let [low, high] = [Math.log(0.05), Math.log(20)];
  let last: { log: number; excess: number } | undefined;
  let log = 0;
  for (let pass = 0; pass < 12; pass++) {
    const read = await model.measure(windows, { read: "tokens", temperature: Math.exp(log), signal });
    const loss = -sum(read.map(({ logp = [] }) => sum(logp)));
    const excess = Math.log(loss / sum(read.map(({ entropy = [] }) => sum(entropy))));
    if (excess > 0) low = log;
    else high = log;
    // A trained model's entropy grows about as the square of the temperature.
    const slope = last ? (excess - last.excess) / (log - last.log) : -2;
    const step = log - excess / slope;
    const next = step >= low && step <= high ? step : (low + high) / 2;
    if (last && Math.abs(next - log) < 0.01) return Math.exp(next);
    last = { log, excess };
    log = next;
  }
  return Math.exp(log);
}

/**
 * A paired comparison of two models with one tokenizer on one text. Passages count by their tokens, so `before`
 * and `after` are the whole text's figures. The exponential of a change in `loss` is the ratio of perplexities.
 */
export function compareText(
  before: readonly PassageMeasure[],
  after: readonly PassageMeasure[],
  read: (passage: PassageMeasure) => number = ({ loss }) => loss,
): PairedDifference {
  const weighted = (passages: readonly PassageMeasure[]): number[] => {
    const typical = sum(passages.map(({ tokens }) => tokens)) / passages.length;
    return passages.map((passage) => (read(passage) * passage.tokens) / typical);
  };
  return pairedDifference(weighted(before), weighted(after));
}
