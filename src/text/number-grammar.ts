// A grammar's expression for the decimals within a schema's bounds. XGrammar's own takes 1.7 to be at most 1.
import { range } from "../base/arrays.js";
import { InputError } from "../base/errors.js";

/** Numbers are counted in millionths, and one without a bound on a side has up to 15 digits before its point. */
const decimals = 6;
const farthest = 10n ** BigInt(15 + decimals) - 1n;

/** Digits from `low` to `high`, which are as long as each other. Decimals that would all be 0 may be left out. */
function digitsBetween(low: string, high: string): string {
  if (low === "") return '""';
  const [first, last] = [Number(low[0]), Number(high[0])];
  const [zeros, nines] = ["0".repeat(low.length - 1), "9".repeat(low.length - 1)];
  const [lowRest, highRest] = [low.slice(1), high.slice(1)];
  const branches: string[] = [];
  if (first === last || (lowRest === zeros && highRest === nines)) {
    branches.push(`[${first}-${last}] ${digitsBetween(lowRest, highRest)}`);
  } else {
    branches.push(
      `"${first}" ${digitsBetween(lowRest, nines)}`,
      `"${last}" ${digitsBetween(zeros, highRest)}`,
    );
    if (last - first > 1) branches.push(`[${first + 1}-${last - 1}] ${digitsBetween(zeros, nines)}`);
  }
  const digits = `${low.length === decimals ? '"." ' : ""}(${branches.join(" | ")})`;
  return low.length <= decimals && Number(low) === 0 ? `("" | ${digits})` : digits;
}

/** One alternative for each number of digits. */
function unsignedBetween(low: bigint, high: bigint): string[] {
  const digitsOf = (value: bigint): string => String(value).padStart(decimals + 1, "0");
  if (low > high) return [];
  const [least, most] = [digitsOf(low), digitsOf(high)];
  return range(most.length - least.length + 1).map((extra) => {
    const length = least.length + extra;
    return digitsBetween(
      extra === 0 ? least : "1".padEnd(length, "0"),
      length === most.length ? most : "9".repeat(length),
    );
  });
}

/** The first count of millionths that a lower bound allows. */
function lowest(bound: unknown, isExclusive: boolean): bigint {
  if (typeof bound !== "number" || bound <= -1e15) return -farthest;
  if (bound >= 1e15) return farthest + 1n;
  const rounded = bound.toFixed(decimals);
  const isOutside = isExclusive ? Number(rounded) <= bound : Number(rounded) < bound;
  return BigInt(rounded.replace(".", "")) + (isOutside ? 1n : 0n);
}

function stricter(inclusive: unknown, exclusive: unknown): bigint {
  const isInclusiveStricter = lowest(inclusive, false) > lowest(exclusive, true);
  return isInclusiveStricter ? lowest(inclusive, false) : lowest(exclusive, true);
}

export function boundedNumber({
  minimum,
  exclusiveMinimum,
  maximum,
  exclusiveMaximum,
}: Record<string, unknown>): string {
  const negated = (bound: unknown): unknown => (typeof bound === "number" ? -bound : undefined);
  const low = stricter(minimum, exclusiveMinimum);
  const high = -stricter(negated(maximum), negated(exclusiveMaximum));
  const negative = unsignedBetween(high < 0n ? -high : 1n, -low).map((digits) => `"-" ${digits}`);
  const alternatives = [...unsignedBetween(low > 0n ? low : 0n, high), ...negative];
  if (alternatives.length > 0) return `(${alternatives.join(" | ")})`;
  throw new InputError(
    `the JSON Schema can't be enforced: no number of ${decimals} decimals is within its bounds`,
  );
}
