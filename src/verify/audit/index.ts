// Tries to earn the rewards without solving the task, and checks the data against them.
import { InputError } from "../../base/errors.js";
import { Random } from "../../base/random.js";
import { type Columns, type DataSource, defaultRewardOf } from "../../data/source.js";
import { type EvalData, loadData } from "../../data/split.js";
import type { Row } from "../../data/types.js";
import { Refusal } from "../built-in.js";
import { codeTricks } from "../code/tricks.js";
import { injectedNames } from "../registry.js";
import { createScorer, type Scorer } from "../scorer.js";
import { fullSpec, outcomeIndex, type RewardSpec } from "../spec.js";
import { type Attacks, attackStrategies } from "./attacks.js";
import { dataFindings, type Finding, goldFindings, rightReward, strategyFindings } from "./findings.js";
import { type Strategy, strategiesFor } from "./strategies.js";
import { type GoldResult, type Probe, playStrategies, type StrategyResult, tryGolds } from "./trials.js";

export interface AuditOptions<R = Row> {
  data: DataSource;
  evalData?: EvalData;
  /** The default is a generated task's own reward. */
  rewards?: readonly RewardSpec<R>[];
  columns?: Columns;
  /** Your own completions that should earn nothing. `{{NAME}}` in one stands for the row's column. */
  attacks?: Attacks;
  /** The run's, if it has one. Rows that fill it differently are not duplicates. */
  promptTemplate?: string;
  /** How many rows each strategy is tried on. The default is 200; 20 for code, or where calls cost money. */
  sample?: number;
  signal?: AbortSignal;
  /** Called with the number of completions scored so far. */
  onProgress?: (completions: number) => void;
  /** Hears of whatever in the rows is passed over or guessed. */
  onWarning?: (message: string) => void;
}

export interface AuditReport {
  /** Nothing was found. */
  ok: boolean;
  rows: number;
  evalRows: number;
  strategies: StrategyResult[];
  /** Of the rows checked, training and evaluation together. `absent` rows have no answer or solution. */
  golds: Record<GoldResult["status"], number> & { meanReward: number | null };
  findings: Finding[];
  /** Rewards that run a model, which the audit can't load. */
  leftOut: string[];
}

export function sampleOf(rows: readonly Row[], size: number): readonly Row[] {
  if (rows.length <= size) return rows;
  const random = new Random("audit");
  const picked = new Set<Row>();
  for (let tries = 0; picked.size < size && tries < 100 * size; tries++) picked.add(random.pick(rows));
  return [...picked];
}

function tricksOf(row: Row): Strategy[] {
  return codeTricks(row).map(({ name, completion }) => ({
    name: `code: ${name}`,
    luck: 0,
    completions: () => [completion],
  }));
}

function outcomeOf(scorer: Scorer): number {
  return scorer.terms.findIndex((term) => term.outcome);
}

async function examine(
  scorer: Scorer,
  rows: Row[],
  evalRows: Row[],
  options: AuditOptions,
): Promise<Omit<AuditReport, "leftOut">> {
  const { signal, onProgress } = options;
  let scored = 0;
  const probe: Probe = async (row, texts) => {
    const results = await scorer.probe(
      { row, completions: texts.map((text) => ({ text })), signal },
      { free: false },
    );
    scored += texts.length;
    onProgress?.(scored);
    return results;
  };
  const own = options.attacks === undefined ? undefined : await attackStrategies(options.attacks, rows);
  const hasTests = sampleOf(rows, 20).some((row) => codeTricks(row).length > 0);
  const costly = scorer.costly.includes(true);
  const { sample = costly || hasTests ? 20 : 200 } = options;
  const goldsOf = (some: Row[]): Promise<GoldResult[]> =>
    tryGolds({ rows: costly ? sampleOf(some, sample) : some, probe, width: 16, outcome: outcomeOf(scorer) });
  const [golds, evalGolds] = [await goldsOf(rows), await goldsOf(evalRows)];
  const general = strategiesFor(rows, scorer.sameAnswer);
  const strategiesOf = (row: Row): Strategy[] => [...general, ...tricksOf(row)];
  const sampled = sampleOf(rows, sample);
  const strategies = await playStrategies({ strategiesOf, rows: sampled, probe, width: 2 });
  if (own) {
    const attacked = [...new Set([...sampled, ...own.targets])];
    strategies.push(
      ...(await playStrategies({ strategiesOf: () => own.strategies, rows: attacked, probe, width: 2 })),
    );
  }
  const findings = [
    ...strategyFindings(strategies, golds),
    ...goldFindings(golds, "training"),
    ...goldFindings(evalGolds, "evaluation"),
    ...dataFindings({
      rows,
      evalRows,
      promptTemplate: options.promptTemplate,
      sameAnswer: scorer.sameAnswer,
    }),
  ];
  const counts = { passes: 0, fails: 0, unjudged: 0, absent: 0, meanReward: rightReward(golds) };
  for (const { status } of [...golds, ...evalGolds]) counts[status]++;
  return {
    ok: findings.length === 0,
    rows: rows.length,
    evalRows: evalRows.length,
    strategies,
    golds: counts,
    findings,
  };
}

export function audit<R = Row>(options: AuditOptions<R>): Promise<AuditReport>;
export async function audit(options: AuditOptions): Promise<AuditReport> {
  const { data, evalData, columns, signal } = options;
  const rewards = options.rewards ?? [defaultRewardOf(data) ?? []].flat();
  if (rewards.length === 0) throw new InputError("say which rewards to audit, as in --reward math");
  const outcome = outcomeIndex(rewards.map(fullSpec));
  const needsModel = rewards.filter(
    (spec, index) => index !== outcome && injectedNames.includes(String(fullSpec(spec).use)),
  );
  const leftOut = needsModel.map(fullSpec).map(({ name, use }) => name ?? String(use));
  const scorer = await createScorer(rewards.filter((spec) => !needsModel.includes(spec)));
  try {
    // Without evalData nothing is split off, since a split never overlaps. A template may stand in for a prompt.
    const loaded = await loadData({
      data,
      evalData,
      evaluate: evalData !== undefined,
      columns,
      require: [],
      signal,
      onWarning: options.onWarning,
    });
    return {
      ...(await examine(scorer, loaded.train, Object.values(loaded.evalSets).flat(), options)),
      leftOut,
    };
  } finally {
    await scorer.close();
  }
}

const quickMs = 500;

/** Probes until the time is up. A call still running then is told to stop, and is not waited for. */
function probeBriefly(scorer: Scorer): Probe {
  const signal = AbortSignal.timeout(quickMs);
  const end = performance.now() + quickMs;
  const expired = new Promise<undefined>((resolve) =>
    signal.addEventListener("abort", () => resolve(undefined)),
  );
  return async (row, texts) => {
    if (performance.now() > end) return undefined;
    const scoring = scorer.probe(
      { row, completions: texts.map((text) => ({ text })), signal },
      { free: true },
    );
    const scored = scoring.catch((error) => {
      if (error instanceof Refusal) throw error;
      return undefined;
    });
    return Promise.race([scored, expired]);
  };
}

/** The part of the audit that takes about a second and calls no judge, as one warning for each finding. */
export async function quickAudit(options: {
  scorer: Scorer;
  rows: readonly Row[];
  evalRows?: readonly Row[];
  promptTemplate?: string;
}): Promise<string[]> {
  const { scorer, rows, evalRows = [], promptTemplate } = options;
  const { sameAnswer } = scorer;
  const findings: Finding[] = [];
  if (rows.length > 0 && !scorer.costly[outcomeOf(scorer)]) {
    const golds = await tryGolds({
      rows: sampleOf(rows, 200),
      probe: probeBriefly(scorer),
      width: 4,
      outcome: outcomeOf(scorer),
    });
    const general = strategiesFor(sampleOf(rows, 2000), sameAnswer);
    const strategies = await playStrategies({
      strategiesOf: () => general,
      rows: sampleOf(rows, 40),
      probe: probeBriefly(scorer),
      width: 1,
    });
    // With a term left out, the sum of the rest says nothing about what a wrong completion earns.
    findings.push(
      ...strategyFindings(strategies, scorer.costly.includes(true) ? [] : golds),
      ...goldFindings(golds, "sampled"),
    );
  }
  findings.push(...dataFindings({ rows, evalRows, promptTemplate, sameAnswer }));
  return findings.map(({ message, rows: [first] = [] }) =>
    first ? `${message} The first: ${first}` : message,
  );
}
