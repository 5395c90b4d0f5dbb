/** The reward: the terms' scores, summed by weight. A term with no score adds nothing. */
export function sumReward<Term extends { weight: number }>(
  terms: readonly Term[],
  scoreOf: (term: Term, index: number) => number | null | undefined,
): number {
  return terms.reduce((total, term, index) => total + term.weight * (scoreOf(term, index) ?? 0), 0);
}
