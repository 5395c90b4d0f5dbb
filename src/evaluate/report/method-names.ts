import type { Measures, SelectionMethod } from "./types.js";

export const methodNames: Record<SelectionMethod, string> = {
  pass: "pass@k",
  verifier: "best by verifier",
  vote: "majority vote",
  orm: "best by ORM",
  prm: "best by PRM",
  "orm-vote": "ORM-weighted vote",
  "prm-vote": "PRM-weighted vote",
};

/** The most samples that all of `sides` have, and the ways of choosing among that many which any of them measured. */
export function selectionsAlike(sides: readonly Measures[]): {
  k: number;
  methods: SelectionMethod[];
  accuracyOf(side: Measures, method: SelectionMethod): number | undefined;
} {
  const k = Math.min(...sides.map(({ sampled }) => sampled?.samples ?? Infinity));
  const accuracyOf = ({ sampled }: Measures, wanted: SelectionMethod): number | undefined =>
    sampled?.selection.find(({ method }) => method === wanted)?.points.find((point) => point.k === k)
      ?.accuracy.value;
  const methods = (Object.keys(methodNames) as SelectionMethod[]).filter((method) =>
    sides.some((side) => accuracyOf(side, method) !== undefined),
  );
  return { k, methods, accuracyOf };
}
