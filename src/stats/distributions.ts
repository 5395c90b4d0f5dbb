// The few distributions that the intervals need, all by way of the incomplete beta function.

/** The 97.5th percentile of the normal distribution. */
export const z95 = 1.959963984540054;

/** Stirling's series, after raising the argument to where it is exact in float64. */
function logGamma(x: number): number {
  let z = x;
  let product = 1;
  while (z < 15) product *= z++;
  const series = 1 / 12 - (1 / 360 - (1 / 1260 - 1 / (1680 * z * z)) / (z * z)) / (z * z);
  return (z - 0.5) * Math.log(z) - z + series / z + Math.log(Math.sqrt(2 * Math.PI) / product);
}

/** The regularised I_x(a, b), from its continued fraction by Lentz's method. */
function incompleteBeta(x: number, a: number, b: number): number {
  if (x <= 0) return 0;
  if (x >= 1) return 1;
  if (x > (a + 1) / (a + b + 2)) return 1 - incompleteBeta(1 - x, b, a);
  let fraction = 1;
  let c = 1;
  let d = 0;
  for (let term = 1; term < 100_000; term++) {
    const m = Math.floor(term / 2);
    const top = term % 2 === 1 ? -(a + m) * (a + b + m) : m * (b - m);
    const coefficient = (top * x) / ((a + term - 1) * (a + term));
    d = 1 / (1 + coefficient * d || 1e-300);
    c = 1 + coefficient / c || 1e-300;
    fraction *= c * d;
    if (!(Math.abs(c * d - 1) > 1e-15)) break;
  }
  const logFront = a * Math.log(x) + b * Math.log1p(-x) + logGamma(a + b) - logGamma(a) - logGamma(b);
  return Math.exp(logFront) / (a * fraction);
}

/** The chance of at most `heads` in `tosses` of a fair coin. */
export function fairCoinCdf(heads: number, tosses: number): number {
  return heads >= tosses ? 1 : incompleteBeta(0.5, tosses - heads, heads + 1);
}

/** The two-sided p-value of Student's t. */
export function studentTail(t: number, degrees: number): number {
  return incompleteBeta(degrees / (degrees + t * t), degrees / 2, 0.5);
}

/** The point between `low` and `high` at which `isPast` turns true, by bisection. */
export function bisect(isPast: (x: number) => boolean, low: number, high: number): number {
  let [before, after] = [low, high];
  while (after - before > 1e-9) {
    const middle = (before + after) / 2;
    if (isPast(middle)) after = middle;
    else before = middle;
  }
  return (before + after) / 2;
}

/** The t whose two-sided p-value is `tail`. */
export function studentCritical(degrees: number, tail = 0.05): number {
  return Math.exp(bisect((logT) => studentTail(Math.exp(logT), degrees) < tail, -30, 60));
}

/** The chance that Student's t stays within ±`critical` when the true mean is `shift` standard errors. */
export function studentMiss(critical: number, degrees: number, shift: number): number {
  // The square of a non-central t is a Poisson mixture of beta variables.
  const x = critical ** 2 / (critical ** 2 + degrees);
  const rate = shift ** 2 / 2;
  let total = 0;
  for (let count = 0, weight = Math.exp(-rate); count < rate || weight > 1e-14; weight *= rate / ++count) {
    total += weight * incompleteBeta(x, count + 0.5, degrees / 2);
  }
  return total;
}

/** The chance of at least `successes`, which is 1 or more, in `trials`. */
export function binomialTail(successes: number, trials: number, chance: number): number {
  return incompleteBeta(chance, successes, trials - successes + 1);
}

/** Fisher's exact test, one-sided: the chance that a second sample has so few successes, if both have one rate. */
export function fisherTail(
  first: { successes: number; trials: number },
  second: { successes: number; trials: number },
): number {
  const logChoose = (n: number, k: number): number => logGamma(n + 1) - logGamma(k + 1) - logGamma(n - k + 1);
  const successes = first.successes + second.successes;
  const all = logChoose(first.trials + second.trials, successes);
  let chance = 0;
  for (let own = Math.max(0, successes - first.trials); own <= second.successes; own++)
    chance += Math.exp(logChoose(second.trials, own) + logChoose(first.trials, successes - own) - all);
  return chance;
}
