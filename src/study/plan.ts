// From a study's settings to its design and to every cell that it might run.

import { isDeepStrictEqual } from "node:util";
import { at } from "../base/arrays.js";
import { InputError, within } from "../base/errors.js";
import { pick } from "../base/objects.js";
import type { Reporter } from "../base/progress.js";
import { gradersHashOf, hashOf, ownRewards, rewardPrint, sameGraderAdvice } from "../config/content.js";
import { roleOf } from "../config/inputs.js";
import type { Mix } from "../config/mix.js";
import { withoutIncidental } from "../config/stored.js";
import { resolveConfig } from "../config/train.js";
import { divideSet } from "../data/mix.js";
import { openRewards } from "../rollout/rewards.js";
import type { ProblemTag } from "../stats/problems.js";
import { planOnline } from "../train/online-set-up.js";
import { fullSpec, outcomeIndex, type RewardSpec } from "../verify/spec.js";
import type { RunConfig, StudySettings } from "./config.js";
import { checkEndpoint, heldOutEndpoint, isShare } from "./endpoints.js";
import type { Fingerprint } from "./fingerprint.js";
import { essentialHashOf, Fingerprinter } from "./fingerprint.js";
import { registrationsOf } from "./freeze.js";
import { isStudy, readStudyManifest, studyLayout } from "./reader.js";
import type { CellReport, Design, PlannedContrast, Registration } from "./records.js";

export interface Cell extends Omit<CellReport, "state"> {
  config: RunConfig;
  /** Of its arm's settings, to tell whether an input has changed while the study was running. */
  essentialHash: string;
  tags: Record<string, ProblemTag[]>;
}

export interface StudyContrast extends PlannedContrast {
  /** The arm that is its shuffle control. Absent where the two arms differ in no reward but the outcome. */
  shuffle?: string;
}

export interface Plan {
  design: Design;
  studyContrasts: StudyContrast[];
  /** Those of the first seeds, then those that a candidate would call for. An index never depends on results. */
  cells: Cell[];
  firstReleaseSplit?: boolean;
}

type Arm = Fingerprint & Pick<Cell, "config" | "tags">;

/** Undefined if the list adds nothing to the control's, apart from its outcome. */
function withShuffle(rewards: RewardSpec[], control: RewardSpec[] = []): RewardSpec[] | undefined {
  const specs = rewards.map(fullSpec);
  const shared = new Set(control.map((spec) => hashOf(rewardPrint(spec))));
  const tested = rewards.map((spec, index) => {
    const { weight, shuffle } = at(specs, index);
    return (
      index !== outcomeIndex(specs) && weight !== 0 && !shuffle && !shared.has(hashOf(rewardPrint(spec)))
    );
  });
  if (!tested.includes(true)) return undefined;
  return rewards.map((spec, index) =>
    tested[index] ? ({ ...fullSpec(spec), shuffle: true } as RewardSpec) : spec,
  );
}

/** The arm with those of its rewards shuffled that its control lacks, or weighs or credits otherwise. */
function shuffled(arm: RunConfig, control: RunConfig): RunConfig | undefined {
  const [own, other] = [resolveConfig(arm), resolveConfig(control)];
  const rewards = withShuffle(own.rewards, other.rewards);
  const others = new Map(ownRewards(other));
  const sets = ownRewards(own).flatMap(([name, specs]) => {
    const rewards = withShuffle(specs, others.get(name) ?? other.rewards);
    return rewards ? [[name, { ...divideSet((own.data as Mix)[name]), rewards }]] : [];
  });
  if (own.algorithm.kind !== "online" || (!rewards && sets.length === 0)) return undefined;
  const data = sets.length > 0 && { ...(own.data as Mix), ...Object.fromEntries(sets) };
  return { ...arm, ...(rewards && { rewards }), ...(data && { data }) };
}

function checkProblems(settings: StudySettings, armOf: (name: string) => Arm): void {
  const pairs = [...settings.contrasts, ...settings.predictions];
  for (const endpoint of settings.endpoints) {
    const wanted = heldOutEndpoint(endpoint);
    if (!wanted) continue;
    const problemsOf = (arm: string): string => {
      const { problems } = armOf(arm);
      const sets = Object.keys(problems);
      const found = problems[wanted.set ?? sets[0] ?? ""];
      if (found) return found;
      const fix =
        sets.length > 0 ? `Its sets are ${sets.join(", ")}.` : "Give evalData, and evalEvery above 0.";
      throw new InputError(`arm ${arm} has no held-out rows for the endpoint ${endpoint}. ${fix}`);
    };
    for (const { arm, against = arm } of pairs) {
      if (problemsOf(arm) === problemsOf(against)) continue;
      throw new InputError(
        `arms ${arm} and ${against} hold out different problems, so they can't be paired. Give both the same evalData.`,
      );
    }
  }
}

/**
 * An arm's settings, with the incidental keys that it was registered under. Changing one of those then changes no
 * hash, and the arm keeps its cells. A shuffle control goes by the arm that it is named after.
 */
function asRegistered(
  name: string,
  settings: Fingerprint["settings"],
  registered: Registration[],
): Fingerprint["settings"] {
  const [parent = name] = name.split("+");
  const earlier = registered.findLast(({ design }) => Object.hasOwn(design.arms, parent))?.design.arms[
    parent
  ];
  if (!earlier) return settings;
  return { ...withoutIncidental(settings), ...pick(earlier, (key) => roleOf(key) === "incidental") };
}

export async function planStudy(settings: StudySettings, reporter: Reporter): Promise<Plan> {
  const stored =
    settings.out !== undefined && isStudy(settings.out) ? readStudyManifest(settings.out) : undefined;
  const registered = stored ? registrationsOf(stored) : [];
  const firstReleaseSplit = stored?.firstReleaseSplit;
  const fingerprinter = new Fingerprinter(reporter, firstReleaseSplit);
  const arms = new Map<string, Arm>();
  const armOf = (name: string): Arm => arms.get(name) as Arm;
  const add = (name: string, given: RunConfig): Promise<unknown> =>
    within(`arm ${name}`, async () => {
      const { steps } = resolveConfig(given);
      // Endpoints are read at the last step, so by default nothing in between is evaluated.
      const config = { evalEvery: steps, ...given };
      const { settings: found, problems } = await fingerprinter.of(config);
      return arms.set(name, {
        config,
        problems,
        tags: await fingerprinter.tagsOf(config),
        settings: asRegistered(name, found, registered),
      });
    });

  for (const [name, config] of Object.entries(settings.arms)) await add(name, config);
  checkProblems(settings, armOf);
  const { out: _, ...rest } = settings;
  const armSettings = Object.fromEntries([...arms].map(([name, arm]) => [name, arm.settings]));
  const design: Design = JSON.parse(JSON.stringify({ ...rest, arms: armSettings }));

  const studyContrasts: StudyContrast[] = [];
  for (const contrast of design.contrasts) {
    const config = shuffled(armOf(contrast.arm).config, armOf(contrast.against).config);
    const plain = `${contrast.arm}+shuffle`;
    const isTaken = arms.has(plain) && !isDeepStrictEqual(armOf(plain).config, config);
    const shuffle = config && (isTaken ? `${plain}-${contrast.against}` : plain);
    if (shuffle) await add(shuffle, config);
    studyContrasts.push({ ...contrast, shuffle });
  }

  const compared = new Set(studyContrasts.flatMap(({ arm, against }) => [against, arm]));
  const stages = [
    ["first", Object.keys(design.arms), design.seeds],
    ["fresh", [...compared], design.freshSeeds],
    ["shuffle", [...new Set(studyContrasts.flatMap(({ shuffle }) => shuffle ?? []))], design.freshSeeds],
  ] as const;
  const cells = stages.flatMap(([stage, names, seeds]) =>
    seeds.flatMap((seed) =>
      names.map((arm) => {
        const { config, settings, tags } = armOf(arm);
        const name = `${arm}@${seed}`;
        // The folder is named after the settings, so that changed ones never meet an old run.
        const folder = `${studyLayout.cells}/${name}-${hashOf(settings).slice(0, 10)}`;
        return {
          name,
          arm,
          seed,
          stage,
          folder,
          tags,
          essentialHash: essentialHashOf(settings),
          config: { ...config, seed },
        };
      }),
    ),
  );
  return {
    design,
    studyContrasts,
    cells: cells.map((cell, index) => ({ index, ...cell })),
    firstReleaseSplit,
  };
}

/** A more lenient outcome reward would show as a gain. A study that release 0.1.0 began is only warned, and goes on. */
function checkGraders({ design, cells, firstReleaseSplit }: Plan, { onWarning }: Reporter): void {
  if (!design.endpoints.some((endpoint) => /^(accuracy|verified-correct)/.test(endpoint))) return;
  const graders = (name: string): string =>
    gradersHashOf(resolveConfig(cells.find(({ arm }) => arm === name)?.config));
  const pair = [...design.contrasts, ...design.predictions].find(
    ({ arm, against = arm }) => graders(arm) !== graders(against),
  );
  if (!pair) return;
  const message = `arms ${pair.arm} and ${pair.against} have different outcome rewards, so their accuracies can't be compared. ${sameGraderAdvice}`;
  if (!firstReleaseSplit) throw new InputError(message);
  onWarning?.(message);
}

/** Loads each arm's rewards, so that a slip is found before the design is frozen and mending it is a deviation. */
export async function checkRewardsAndEndpoints(plan: Plan, reporter: Reporter): Promise<void> {
  const { design, cells } = plan;
  const terms = new Set<string>();
  for (const { arm, config } of cells.filter(({ seed }) => seed === at(design.seeds, 0))) {
    await within(`arm ${arm}`, async () => {
      const settings = resolveConfig(config);
      const scorer = await openRewards(settings);
      if (!scorer) return;
      try {
        for (const { name } of scorer.terms) terms.add(name);
        if (settings.algorithm.kind === "online") await planOnline(settings.algorithm, settings, scorer);
      } finally {
        await scorer.close();
      }
    });
  }
  checkGraders(plan, reporter);
  for (const endpoint of design.endpoints) checkEndpoint(endpoint, [...terms]);
  for (const { endpoint, min = 0, max = 0 } of design.predictions) {
    if (!isShare(endpoint) || Math.max(Math.abs(min), Math.abs(max)) <= 1) continue;
    throw new InputError(`predictions: ${endpoint} is a share, so write 2 points as 0.02 and 50% as 0.5`);
  }
}
