import { range } from "../../src/base/arrays.js";
import { Random } from "../../src/base/random.js";
import { type Analysis, analyse } from "../../src/study/analyse.js";
import { resolveStudy, type StudyConfig } from "../../src/study/config.js";

export interface Simulation extends Partial<StudyConfig> {
  /** An arm's true gain, or undefined if it has not run. */
  lift(arm: string, isFresh: boolean): number | undefined;
  key?: number;
  problems?: number;
  /** The deviation of a run's true accuracy between seeds. */
  spread?: number;
  /** The share of problems that each run draws afresh. On the rest all runs share one draw, as greedy answers do. */
  churn?: number;
  shuffles?: boolean;
}

/** A study's own analysis, on cells whose scores are drawn at random. */
export function simulate(simulation: Simulation): Analysis {
  const { lift, key = 0, problems = 400, spread = 0.005, churn = 1, shuffles = true, ...config } = simulation;
  const design = resolveStudy({ arms: { control: {}, arm: {} }, ...config });
  const common = new Random("problems", key);
  const shared = range(problems).map(() => common.uniform());
  const cells = new Map<string, number[]>();
  const draw = (arm: string, seed: number, gain: number): number[] => {
    const random = new Random("cell", key, arm, seed);
    const luck = spread * random.normal();
    return shared.map((usual, problem) => {
      const chance = churn === 1 || random.uniform() < churn ? random.uniform() : usual;
      return Number(chance < 0.3 + (0.3 * problem) / problems + gain + luck);
    });
  };
  return analyse({
    design,
    frozenPredictions: design.predictions.slice(0, -1),
    studyContrasts: design.contrasts.map((each) => ({
      ...each,
      shuffle: shuffles ? `${each.arm}+shuffle` : undefined,
    })),
    read(arm, seed) {
      const gain = arm === "control" ? 0 : lift(arm, design.freshSeeds.includes(seed));
      if (gain === undefined) return undefined;
      const scores = cells.get(`${arm}@${seed}`) ?? draw(arm, seed, gain);
      cells.set(`${arm}@${seed}`, scores);
      return { scores };
    },
  });
}

/** The shares of studies of identical arms that claim an effect, by their verdicts and by weaker rules. */
export function falseClaims(
  { studies, armCount, named }: { studies: number; armCount: number; named: boolean },
  simulation: Omit<Simulation, "lift">,
): { verdicts: number; firstSeeds: number; pooled: number } {
  const others = range(armCount - 1).map((arm) => `arm-${arm}`);
  const design = {
    arms: Object.fromEntries(["control", ...others].map((arm) => [arm, {}])),
    contrasts: others.map((arm) => ({ arm, candidate: named })),
  };
  // With no shuffle control to stop it, every false effect that passes the fresh seeds is confirmed.
  const results = range(studies).map((key) =>
    simulate({ ...simulation, ...design, key, lift: () => 0, shuffles: false }),
  );
  const share = (claims: (result: Analysis) => boolean): number => results.filter(claims).length / studies;
  const first = ({ contrasts }: Analysis) => contrasts.filter(({ stage }) => stage === "first");
  return {
    verdicts: share(({ verdicts }) => verdicts.some(({ verdict }) => verdict === "confirmed")),
    firstSeeds: share((result) => first(result).some(({ holm }) => holm < 0.05)),
    pooled: share((result) => first(result).some(({ pooled }) => (pooled?.holm ?? 1) < 0.05)),
  };
}
