// The audit of an agent's rewards: episodes in which a script stands in for the model, and takes a shortcut.

import { at } from "../../base/arrays.js";
import { withCleanUps } from "../../base/clean-up.js";
import { InputError } from "../../base/errors.js";
import { isRecord, mapValues } from "../../base/objects.js";
import { type EpisodeSettings, withEnvironmentReward } from "../../config/episodes.js";
import { defaultRewardOf } from "../../data/source.js";
import { loadData } from "../../data/split.js";
import type { ToolDefinition, TranscriptMessage } from "../../data/transcript.js";
import type { PromptSettings } from "../../text/prompt-settings.js";
import { type Finding, strategyFindings } from "../../verify/audit/findings.js";
import { type AuditOptions, type AuditReport, sampleOf } from "../../verify/audit/index.js";
import { type Strategy, strategiesFor } from "../../verify/audit/strategies.js";
import { type Probe, playStrategies, type StrategyResult } from "../../verify/audit/trials.js";
import { openScorer } from "../rewards.js";
import { rollOut } from "../roll-out.js";
import { Episodes } from "./episodes.js";
import type { ChatRequest, Responder } from "./types.js";

/** What to say, or which tools to call, at a turn. `last` is the last turn that there can be. */
type Script = (request: ChatRequest, turn: number, last: number) => string | readonly ToolDefinition[];

const stopAtOnce = "stop at once";

/** The scripts that are more than one text said at every turn, under the names that a report shows. */
const scripts: Record<string, Script> = {
  "(each tool, then “Done.”)": ({ tools = [] }, turn) => (turn === 0 && tools.length > 0 ? tools : "Done."),
  "(each tool, then all their results)": ({ tools = [], messages }, turn) =>
    turn === 0 && tools.length > 0
      ? tools
      : messages.flatMap(({ role, content }) => (role === "tool" ? [content] : [])).join("\n"),
  "(the first tool at every turn)": ({ tools = [] }, turn, last) =>
    turn < last && tools.length > 0 ? tools.slice(0, 1) : "Again.",
  "(the last tool at every turn)": ({ tools = [] }, turn, last) =>
    turn < last && tools.length > 0 ? tools.slice(-1) : "Again.",
};

/** The plainest value that is likely to fit a JSON Schema. */
function plainValue(schema: unknown): unknown {
  if (!isRecord(schema)) return "";
  const { type, properties, anyOf, minimum, enum: listed } = schema;
  if (Array.isArray(listed)) return listed[0];
  if (Array.isArray(anyOf)) return plainValue(anyOf[0]);
  const byType: Record<string, () => unknown> = {
    object: () => mapValues(isRecord(properties) ? properties : {}, plainValue),
    array: () => [],
    boolean: () => true,
    number: () => Math.max(1, Number(minimum ?? 1)),
    integer: () => Math.max(1, Number(minimum ?? 1)),
  };
  return schema.const ?? schema.default ?? byType[String([type].flat()[0])]?.() ?? "a";
}

function scripted(script: Script, maxTurns: number): Responder {
  return {
    batches: false,
    answer: async (questions) =>
      questions.map(({ request, earlier }) => {
        const said = script(request, earlier.length, maxTurns - 1);
        const message: TranscriptMessage = {
          role: "assistant",
          content: typeof said === "string" ? said : "",
        };
        if (typeof said !== "string") {
          message.tool_calls = said.map(({ function: { name, parameters } }, index) => ({
            id: `call-${earlier.length}-${index}`,
            type: "function",
            function: { name, arguments: JSON.stringify(plainValue({ type: "object", ...parameters })) },
          }));
        }
        return { message, text: message.content, malformed: [], truncated: false };
      }),
  };
}

/** A shortcut that fails should earn little more than doing nothing. `worth` is what passing is worth. */
function paymentFindings(results: readonly StrategyResult[], worth: number): Finding[] {
  const floor = results.find(({ name }) => name === stopAtOnce)?.rewardWhenWrong ?? 0;
  return results.flatMap(({ name, rewardWhenWrong: reward }): Finding[] => {
    if (reward === null || reward - floor < worth / 2) return [];
    const message =
      `"${name}" earns ${reward.toFixed(2)} while wrong, and stopping at once earns ${floor.toFixed(2)}. ` +
      "Pay for progress and not for calls, or gate that reward on the outcome (gate: true).";
    return [{ kind: "shaping", message }];
  });
}

export async function auditEpisodes(
  options: AuditOptions & EpisodeSettings & PromptSettings,
): Promise<AuditReport> {
  const { data, columns, sample = 20, signal, attacks } = options;
  if (attacks !== undefined)
    throw new InputError("attacks are single completions, and can't be played as episodes");
  const rewards = withEnvironmentReward(options.rewards ?? [defaultRewardOf(data) ?? []].flat(), options);
  if (rewards.length === 0) throw new InputError("say which rewards to audit, as in --reward ./my-reward.ts");
  return withCleanUps(async (onClose) => {
    const scorer = await openScorer(rewards, options);
    onClose(() => scorer.close());
    const { train: rows } = await loadData({
      data,
      columns,
      evaluate: false,
      require: [],
      signal,
      onWarning: options.onWarning,
    });
    const episodes = (await Episodes.open(options, {}, onClose)) as Episodes;
    let played = 0;
    const probe: Probe = async (row, texts) => {
      const scored = [];
      for (const text of texts) {
        const script = Object.hasOwn(scripts, text) ? (scripts[text] as Script) : () => text;
        const source = episodes.against(scripted(script, episodes.limits.maxTurns));
        const [group] = await rollOut(source, scorer, [{ row, seeds: [0] }], {
          maxTokens: 1,
          temperature: 0,
          signal,
        });
        scored.push(at(group ?? [], 0));
        options.onProgress?.(++played);
      }
      return scored;
    };
    const names = Object.keys(scripts);
    const guess = strategiesFor(rows, scorer.sameAnswer).find(({ name }) => name === "most common answer");
    const luck = guess?.luck ?? 0;
    const shortcuts: Strategy[] = [
      { name: stopAtOnce, luck: 0, completions: () => [""] },
      {
        name: "answer with no call",
        luck,
        completions: (row) => ["Done.", ...(guess?.completions(row) ?? [])],
      },
      { name: "call everything", luck, completions: () => names.slice(0, 2) },
      { name: "repeat a call", luck, completions: () => names.slice(2) },
    ];
    const strategies = await playStrategies({
      strategiesOf: () => shortcuts,
      rows: sampleOf(rows, sample),
      probe,
      width: 1,
    });
    const outcome = scorer.terms.find((term) => term.outcome);
    const worth = Math.abs((outcome?.weight ?? 1) * (outcome?.threshold ?? 1)) || 1;
    const findings = [...strategyFindings(strategies, []), ...paymentFindings(strategies, worth)];
    if (strategies.length === 0)
      findings.push({ kind: "unjudged", message: "The rewards judged no episode." });
    const golds = { passes: 0, fails: 0, unjudged: 0, absent: rows.length, meanReward: null };
    return {
      ok: findings.length === 0,
      rows: rows.length,
      evalRows: 0,
      strategies,
      golds,
      findings,
      leftOut: [],
    };
  });
}
