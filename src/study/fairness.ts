// What a study's design can show, said before any cell is trained.

import { InputError } from "../base/errors.js";
import { describeOverlap } from "../evaluate/lineage.js";
import { smallestDetectableEffect } from "../stats/contrast.js";
import { count } from "../stats/figures.js";
import type { ProblemTag } from "../stats/problems.js";
import { countProblems, withoutTrainedOn } from "../stats/problems.js";
import { heldOutEndpoint, isShare } from "./endpoints.js";
import type { Plan } from "./plan.js";

/** The share of problems on which two runs of one arm are taken to disagree, before any has been seen. */
const typicalDisagreement = 0.15;
/** Few changes to a training set-up move accuracy by this much. */
const hopelessFloor = 0.15;

/** Each arm's held-out problems for the primary endpoint. Empty if that is a figure logged in training. */
function primaryProblems({ design, cells }: Plan): [arm: string, tags: ProblemTag[]][] {
  const wanted = heldOutEndpoint(design.primary);
  const arms = new Map(cells.filter(({ stage }) => stage === "first").map(({ arm, tags }) => [arm, tags]));
  return wanted
    ? [...arms].map(([arm, tags]) => [arm, (wanted.set ? tags[wanted.set] : Object.values(tags)[0]) ?? []])
    : [];
}

/** A sentence for each arm that is trained on some of its held-out problems. */
export function overlapsOf(plan: Plan): string[] {
  const cause = plan.firstReleaseSplit ? "The split of release 0.1.0, which this study keeps, leaked. " : "";
  return primaryProblems(plan).flatMap(([arm, tags]) => {
    const overlap = describeOverlap("the held-out set", tags);
    return overlap ? [`${cause}In the arm ${arm}, ${overlap}`] : [];
  });
}

export function refuseSpoiledArms(plan: Plan): void {
  for (const [arm, tags] of primaryProblems(plan)) {
    const { invalid } = withoutTrainedOn(tags);
    if (invalid) throw new InputError(`arm ${arm}: ${invalid}`);
  }
}

/** Undefined if the design has a fair chance of finding an ordinary effect. */
export function powerWarning(plan: Plan): string | undefined {
  const { seeds, freshSeeds, primary } = plan.design;
  const fewestSeeds = Math.min(seeds.length, freshSeeds.length);
  if (fewestSeeds < 2)
    return "with one seed, this study can't tell any effect from chance. Give it three or more.";
  const problems = Math.min(
    ...primaryProblems(plan).map(([, tags]) => countProblems(withoutTrainedOn(tags).rows)),
  );
  if (!isShare(primary) || !Number.isFinite(problems)) return undefined;
  const floor = smallestDetectableEffect(
    Math.sqrt(typicalDisagreement / (problems * fewestSeeds)),
    fewestSeeds - 1,
  );
  if (floor < hopelessFloor) return undefined;
  const size =
    floor >= 1
      ? "no effect of any size"
      : `only an effect of about ${Math.round(100 * floor)} points or more`;
  return (
    `with ${count(fewestSeeds, "seed")} and ${count(problems, "held-out problem")}, this study can detect ${size}, even if ` +
    "its seeds agree closely. A null would mean little. Give it more seeds, and then more problems."
  );
}
