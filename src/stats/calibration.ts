import { groupBy, mean, sum } from "../base/arrays.js";
import { bisect } from "./distributions.js";
import { type Estimate, shareInterval } from "./intervals.js";
import { problemMeans } from "./problems.js";

export interface Prediction {
  /** The chance given to being right, from 0 to 1. */
  confidence: number;
  /** Between 0 and 1 where a tie is broken at random. */
  correct: boolean | number;
  /** Predictions of one problem count as one in an interval. */
  problem?: string;
}

/** The predictions whose confidence is above `from` and at most `to`. The first bin includes 0. */
export interface ReliabilityBin {
  from: number;
  to: number;
  count: number;
  confidence: number;
  accuracy: Estimate;
}

export interface Calibration {
  /** Expected calibration error: the gap between confidence and accuracy, averaged over bins by their size. */
  ece: number;
  brier: Estimate;
  /** Bins of equal width, without the empty ones. */
  reliability: ReliabilityBin[];
}

export function brierScore({ confidence, correct }: Prediction): number {
  return Number(correct) * (1 - confidence) ** 2 + (1 - Number(correct)) * confidence ** 2;
}

export function calibration(predictions: readonly Prediction[], bins = 10): Calibration {
  // Shares of votes fall on bin edges, where rounding must not decide the side.
  const binOf = ({ confidence }: Prediction): number => Math.max(0, Math.ceil(confidence * bins - 1e-9) - 1);
  const reliability = [...groupBy(predictions, binOf)]
    .sort(([a], [b]) => a - b)
    .map(([bin, members]) => ({
      from: bin / bins,
      to: (bin + 1) / bins,
      count: members.length,
      confidence: mean(members.map(({ confidence }) => confidence)),
      accuracy: shareInterval(problemMeans(members, ({ correct }) => correct)),
    }));
  const gaps = reliability.map(
    ({ count, confidence, accuracy }) => count * Math.abs(confidence - accuracy.value),
  );
  return {
    ece: sum(gaps) / predictions.length,
    brier: shareInterval(problemMeans(predictions, brierScore)),
    reliability,
  };
}

/** The temperature from 0.05 to 20 at which `loss`, a negative log-likelihood with one minimum, is least. */
export function fitTemperature(loss: (temperature: number) => number): number {
  // Where the loss is flat, the search leans towards 1, which changes nothing.
  const rises = (log: number): boolean => {
    const change = loss(Math.exp(log + 1e-3)) - loss(Math.exp(log - 1e-3));
    return change === 0 ? log > 0 : change > 0;
  };
  return Math.exp(bisect(rises, Math.log(0.05), Math.log(20)));
}

/** The divisor of the confidences' log-odds that makes the outcomes likeliest. Above 1 is overconfidence. */
export function confidenceTemperature(predictions: readonly Prediction[]): number {
  // A unanimous vote has infinite log-odds, which no temperature could mend.
  const lossAt = (temperature: number, { confidence, correct }: Prediction): number => {
    const bounded = Math.min(0.999, Math.max(0.001, confidence));
    const margin = Math.log(bounded / (1 - bounded)) / temperature;
    return (
      Number(correct) * Math.log1p(Math.exp(-margin)) + (1 - Number(correct)) * Math.log1p(Math.exp(margin))
    );
  };
  return fitTemperature((temperature) =>
    sum(predictions.map((prediction) => lossAt(temperature, prediction))),
  );
}
