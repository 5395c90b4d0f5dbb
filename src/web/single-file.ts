// The dashboard as one file. Curves and results are whole; completions are kept up to a budget.
import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { at, groupBy, range } from "../base/arrays.js";
import { codeOf, InputError, messageOf } from "../base/errors.js";
import { replaceFile } from "../base/files.js";
import type { Reporter } from "../base/progress.js";
import type { Collection } from "./collection.js";
import { lintAnswer, lintGroups } from "./findings.js";
import { blockText, pageHtml } from "./html.js";
import {
  blockName,
  type Catalog,
  type Entry,
  type EvaluationView,
  evaluationSides,
  type ItemView,
  type Kept,
  type RunView,
} from "./protocol.js";

export interface DashboardFile {
  file: string;
  bytes: number;
  /** The runs whose completions did not all fit. The page says so too. */
  partial: { run: string; stepsKept: number; steps: number; evaluationsKept: number; evaluations: number }[];
}

type Blocks = Map<string, string>;

/** The last, the first, the middle, then the quarters and so on: wherever the list is cut, it is spread evenly. */
function spreadOrder<T>(items: readonly T[]): T[] {
  const last = items.length - 1;
  const order = new Set(items.length > 0 ? [last, 0] : []);
  for (let parts = 2; order.size < items.length; parts *= 2) {
    for (const part of range(parts)) order.add(Math.round((part * last) / parts));
  }
  return [...order].map((index) => at(items, index));
}

/** All the completions that there are. */
function contentsOf(view: RunView | EvaluationView): Kept {
  if (view.kind === "run")
    return { steps: view.hasRollouts ? view.steps : [], evaluations: view.evaluations };
  const sets = ["", ...view.report.sets.map(({ name }) => name)];
  const sides = Object.values(evaluationSides);
  return { steps: [], evaluations: sets.flatMap((set) => sides.map((step) => ({ step, set }))) };
}

function missingFrom(
  view: RunView | EvaluationView,
): Omit<DashboardFile["partial"][number], "run"> | undefined {
  const all = contentsOf(view);
  const [steps, stepsKept] = [all.steps.length, view.kept?.steps.length ?? 0];
  const [evaluations, evaluationsKept] = [all.evaluations.length, view.kept?.evaluations.length ?? 0];
  const isWhole = stepsKept === steps && evaluationsKept === evaluations;
  return isWhole ? undefined : { stepsKept, steps, evaluationsKept, evaluations };
}

/** Adds an item's completions until the budget is spent. */
function addCompletions(
  { blocks, collection, id }: { blocks: Blocks; collection: Collection; id: string },
  view: RunView | EvaluationView,
  budget: number,
): { kept: Kept; used: number } {
  const item = collection.item(id);
  const linter = item.linter?.();
  const { steps, evaluations } = contentsOf(view);
  const kept: Kept = { steps: [], evaluations: [] };
  let used = 0;
  const add = (limit: number, name: string, value: unknown): boolean => {
    const text = blockText(value);
    const bytes = Buffer.byteLength(text);
    if (used + bytes > limit) return false;
    used += bytes;
    blocks.set(name, text);
    return true;
  };
  const addAnswers = (limit: number, { step, set }: Kept["evaluations"][number]): boolean => {
    const answers = item.answers?.(step, set).map((answer) => lintAnswer(answer, linter));
    const fits = add(limit, blockName("answers", id, step, set), answers);
    if (fits) kept.evaluations.push({ step, set });
    return fits;
  };
  // Before and after come first, then rollouts, then the evaluations in between.
  const best = view.kind === "run" ? view.best?.step : undefined;
  const sets = [...groupBy(evaluations, ({ set }) => set).values()].map((own) => {
    return [...new Set([...own.filter(({ step }) => step === best), at(own, 0), ...spreadOrder(own)])];
  });
  const ends = sets.flatMap((own) => own.slice(0, 2));
  ends.every((each) => addAnswers(steps.length ? budget / 2 : budget, each));
  for (const step of spreadOrder(steps)) {
    const groups = lintGroups(collection.run(id).groups(step), linter);
    if (!add(budget, blockName("groups", id, step), groups)) break;
    kept.steps.push(step);
  }
  const rest = [...ends.slice(kept.evaluations.length), ...sets.flatMap((own) => own.slice(2))];
  rest.every((each) => addAnswers(budget, each));
  kept.steps.sort((a, b) => a - b);
  kept.evaluations.sort((a, b) => a.step - b.step);
  return { kept, used };
}

export function writeSingleFile(
  collection: Collection,
  { out, budget, onWarning }: { out: string; budget: number } & Reporter,
): DashboardFile {
  const entries = collection.entries();
  const blocks: Blocks = new Map();
  const views = new Map<string, ItemView>();
  const leaveOut = (entry: Entry, error: unknown): void => {
    Object.assign(entry, { state: "unreadable", about: messageOf(error) });
    views.delete(entry.id);
  };
  for (const entry of entries.filter(({ state }) => state !== "unreadable")) {
    try {
      views.set(entry.id, collection.view(entry.id));
    } catch (error) {
      leaveOut(entry, error);
    }
  }
  let wanting = entries.flatMap((entry) => {
    const view = views.get(entry.id);
    return view?.kind === "run" || view?.kind === "evaluation" ? [{ entry, view }] : [];
  });
  // Each gets an equal share. What those that fit leave over is shared among the rest, until none more fits.
  for (let left = budget, before = Infinity; wanting.length < before; ) {
    before = wanting.length;
    const share = left / wanting.length;
    wanting = wanting.filter(({ entry, view }) => {
      try {
        const { kept, used } = addCompletions({ blocks, collection, id: entry.id }, view, share);
        view.kept = kept;
        if (missingFrom(view)) return true;
        left -= used;
      } catch (error) {
        leaveOut(entry, error);
      }
      return false;
    });
  }
  const partial = wanting.flatMap(({ entry, view }) => {
    const missing = missingFrom(view);
    return missing ? [{ run: entry.id, ...missing }] : [];
  });
  for (const [id, view] of views) blocks.set(blockName("item", id), blockText(view));
  const unreadable = entries.filter(({ state }) => state === "unreadable");
  if (unreadable.length === entries.length) {
    throw new InputError(unreadable[0]?.about ?? "there is no run, evaluation or study in the given folders");
  }
  for (const { id, about } of unreadable) onWarning?.(`${id} is left out: ${about}`);
  blocks.set(
    blockName("catalog"),
    blockText({ entries, exportedAt: new Date().toISOString() } satisfies Catalog),
  );

  const html = pageHtml(blocks);
  const file = resolve(out);
  try {
    mkdirSync(dirname(file), { recursive: true });
    replaceFile(file, (temporary) => writeFileSync(temporary, html));
  } catch (error) {
    throw new InputError(`out: ${out} can't be written (${codeOf(error)}). Choose another.`);
  }
  return { file, bytes: Buffer.byteLength(html), partial };
}
