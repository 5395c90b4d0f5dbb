// How often a study of identical arms claims an effect. The scores are simulated, and the analysis is the real one.
// The argument is the number of studies of each design.

import { print, table } from "../src/cli/terminal.js";
import { percent } from "../src/stats/figures.js";
import { falseClaims } from "../test/support/simulated-study.js";

const designs = [
  { armCount: 2, seeds: 3, spread: 0, named: false },
  { armCount: 2, seeds: 3, spread: 0.02, named: false },
  { armCount: 5, seeds: 3, spread: 0.02, named: false },
  { armCount: 2, seeds: 3, spread: 0.02, named: true },
  { armCount: 2, seeds: 2, spread: 0.06, named: true },
  { armCount: 2, seeds: 5, spread: 0.06, named: true },
  { armCount: 5, seeds: 3, spread: 0.06, named: true },
];

export async function run([count = "1000"]: string[]): Promise<void> {
  const rows = designs.map(({ armCount, named, seeds, spread }) => {
    const { verdicts, firstSeeds, pooled } = falseClaims(
      { studies: Number(count), armCount, named },
      { seeds, spread, problems: 400, churn: 0.2 },
    );
    const design = [armCount, seeds, 100 * spread, named ? "yes" : "no"].map(String);
    return [...design, ...[verdicts, firstSeeds, pooled].map((share) => percent(share))];
  });
  const header = [
    "arms",
    "seeds",
    "seed spread",
    "named candidates",
    "verdicts",
    "first seeds",
    "pooled McNemar",
  ];
  print(table([header, ...rows]));
}
