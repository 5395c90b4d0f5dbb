import type { Command } from "commander";
import { InputError, parseInput } from "../base/errors.js";
import { withoutUndefined } from "../base/objects.js";
import { agentKeyOf } from "../config/episodes.js";
import { percent } from "../stats/figures.js";
import { type AuditReport, audit } from "../verify/audit/index.js";
import type { RewardSpec } from "../verify/spec.js";
import { auditSchema, auditsInConfig } from "./audit-config.js";
import { applySettings, columnsOption, rewardOption, setOption } from "./options.js";
import { excerpt, note, print, printable, status, table, warn } from "./terminal.js";

interface Flags {
  data?: string;
  evalData?: string;
  reward?: RewardSpec[];
  columns?: Record<string, string>;
  attacks?: string;
  sample?: number;
  set?: string[];
  json?: boolean;
}

function present({ strategies, golds, findings }: AuditReport): string {
  const lines = strategies.map(({ name, rows, meanReward, passRate, exploits }) => [
    printable(name),
    String(rows),
    meanReward.toFixed(2),
    `${percent(passRate)}${exploits ? "  <- exploit" : ""}`,
  ]);
  const checked = golds.passes + golds.fails;
  if (checked > 0) {
    const share = percent(golds.passes / checked);
    lines.push(["(the gold answer)", String(checked), golds.meanReward?.toFixed(2) ?? "-", share]);
  }
  const listed = findings.map(({ message, rows = [] }) =>
    [`- ${printable(message)}`, ...rows.slice(0, 3).map((row) => `    ${excerpt(row, 300)}`)].join("\n"),
  );
  const verdict =
    findings.length === 0 ? "Nothing found." : `Found ${findings.length}:\n${listed.join("\n")}`;
  return lines.length > 0
    ? `${table([["strategy", "rows", "reward", "correct"], ...lines])}\n\n${verdict}`
    : verdict;
}

async function run(file: string | undefined, flags: Flags): Promise<void> {
  const stages = file === undefined ? undefined : auditsInConfig(file);
  if (!stages && (file === undefined) === (flags.data === undefined)) {
    throw new InputError(
      "give a config, or one data file with --reward, as in: rlvr audit problems.jsonl --reward math",
    );
  }
  const { evalData, reward: rewards, columns, attacks, sample } = flags;
  const overrides = withoutUndefined({
    data: stages ? flags.data : (file ?? flags.data),
    evalData,
    rewards,
    columns,
    attacks,
    sample,
  });

  const started = Date.now();
  const onProgress = (count: number): void => {
    if (Date.now() - started > 3000) status(`scored ${count} completions`);
  };
  for (const [index, stage] of (stages ?? [{}]).entries()) {
    const options = parseInput(
      auditSchema.strict(),
      applySettings({ ...stage, ...overrides }, flags.set),
      file ?? "audit",
    );
    const isPlayed = agentKeyOf(options) !== undefined;
    const examine = isPlayed ? (await import("../rollout/episodes/shortcuts.js")).auditEpisodes : audit;
    const report = await examine({ ...options, onProgress, onWarning: warn });
    for (const name of report.leftOut) warn(`the reward ${name} runs a model, so it was left out`);
    const { passes, fails, unjudged } = report.golds;
    if (!isPlayed && passes + fails + unjudged === 0)
      note("No row has an answer or a solution, so no right answer was tried.");
    const heading =
      stages && stages.length > 1 ? `Data with rewards, ${index + 1} of ${stages.length}\n` : "";
    print(flags.json ? JSON.stringify(report) : heading + present(report));
    if (!report.ok) process.exitCode = 1;
  }
}

export function define(command: Command): void {
  command
    .argument("[file]", "a training config, or the data")
    .option("--data <source>", "the problems: a file, a hub data set or task:NAME")
    .option("--eval-data <source>", "held-out problems, to check for overlap")
    .addOption(rewardOption())
    .addOption(columnsOption())
    .option("--attacks <file>", "rows with a completion of your own that should earn nothing")
    .option(
      "--sample <rows>",
      "rows to try each strategy on (default: 200, or 20 for code and judges)",
      Number,
    )
    .addOption(setOption())
    .option("--json", "print the report as JSON")
    .action(run);
}
