// What `rlvr study` prints.

import { groupBy } from "../base/arrays.js";
import { shellPath } from "../base/paths.js";
import { describeEnding } from "../store/ending.js";
import { isShare } from "../study/endpoints.js";
import type { ContrastReport, StudyReport } from "../study/records.js";
import { change, figure, intervalText } from "../study/sentences.js";
import type { StudyResult } from "../study/study.js";
import { commandName } from "./format.js";
import { printable, table } from "./terminal.js";

export function describeCells({ cells }: StudyReport): string {
  const rows = cells.map(({ index, name, stage, state, ending }) => [
    String(index),
    name,
    stage,
    ending?.how ?? state,
  ]);
  return table([["index", "cell", "stage", "state"], ...rows]);
}

function section(title: string, lines: string[]): string {
  return lines.length > 0 ? [title, ...lines.flatMap((text) => text.split("\n"))].join("\n  ") : "";
}

function levelTable({ levels, endpoints }: StudyReport): string[] {
  const arms = [...new Set(levels.map(({ arm }) => arm))];
  if (arms.length === 0) return [];
  const row = (label: string, read: (endpoint: string) => number | undefined): string[] => [
    label,
    ...endpoints.map(({ name, unit }) => {
      const value = read(name);
      return value === undefined ? "-" : figure(value, name) + (unit === "share" ? "%" : "");
    }),
  ];
  const starts = (endpoint: string): Set<number | undefined> =>
    new Set(levels.filter((level) => level.endpoint === endpoint).map(({ before }) => before));
  return [
    table([
      ["arm", ...endpoints.map(({ name }) => name)],
      // Arms that start from different models or prompts have no one starting point.
      row("(before)", (endpoint) => (starts(endpoint).size === 1 ? [...starts(endpoint)][0] : undefined)),
      ...arms.map((arm) =>
        row(
          arm,
          (endpoint) => levels.find((level) => level.arm === arm && level.endpoint === endpoint)?.value,
        ),
      ),
    ]),
  ];
}

function seedTable({ levels, seeds, primary }: StudyReport): string[] {
  const rows = levels
    .filter(({ endpoint }) => endpoint === primary)
    .map(({ arm, bySeed }) => [
      arm,
      ...bySeed.map((value) => figure(value, primary) + (isShare(primary) ? "%" : "")),
    ]);
  return rows.length > 0 ? [table([["arm", ...seeds.map((seed) => `seed ${seed}`)], ...rows])] : [];
}

/** Cells that say the same share a line. */
function cellNotes({ cells }: StudyReport): string[] {
  const notes = cells.flatMap(({ name, ending, warnings = [] }) => [
    ...(ending && ending.how !== "finished" ? [{ name, note: describeEnding(ending) }] : []),
    ...warnings.map(({ message }) => ({ name, note: message })),
  ]);
  return [...groupBy(notes, ({ note }) => note)].map(
    ([note, same]) => `${same.map(({ name }) => name).join(", ")}: ${note}`,
  );
}

function pCell(p: number): string {
  return p < 0.001 ? "<0.001" : p.toFixed(3);
}

function contrastTable(contrasts: ContrastReport[]): string[] {
  if (contrasts.length === 0) return [];
  const pooledColumns = ["pooled interval", "up/down", "pooled p", "Holm"];
  const header = ["arm", "against", "seeds", "difference", "95% interval", "p", "Holm", "floor"];
  const rows = contrasts.map((contrast) => {
    const { arm, against, stage, endpoint, value, p, holm, detectable, pooled } = contrast;
    return [
      arm,
      against,
      stage === "first" ? "first" : "fresh",
      change(value, endpoint),
      intervalText(contrast, endpoint),
      pCell(p),
      pCell(holm),
      detectable === null ? "none" : figure(detectable, endpoint),
      ...(pooled
        ? [
            intervalText(pooled, endpoint),
            `${pooled.gained}/${pooled.lost}`,
            pCell(pooled.p),
            pCell(pooled.holm),
          ]
        : []),
    ];
  });
  return [table([[...header, ...(contrasts.some(({ pooled }) => pooled) ? pooledColumns : [])], ...rows])];
}

const legend =
  "Verdicts rest on the 95% interval, which allows for other seeds and other problems. The floor is the smallest\n" +
  "effect that this study had an 80% chance of finding. Pooled columns ignore how seeds vary, and claim too much.";

export function describeStudy(result: StudyResult): string {
  const { question, hash, frozenAt, cells, seeds, deviations, contrasts, endpoints, primary } = result;
  const finished = cells.filter(({ state }) => state === "finished").length;
  const sections = [
    [
      ...(question ? [question.trim()] : []),
      `Frozen on ${frozenAt.slice(0, 10)} as ${hash.slice(0, 12)}${deviations.length > 0 ? "" : ", with no deviation"}. ` +
        `${finished} of ${cells.length} cells have finished.`,
    ].join("\n"),
    section(
      "Deviations",
      deviations.map(({ at, message }) => (at ? `${at.slice(0, 10)}  ${message}` : message)),
    ),
    section(`Means over ${seeds.length} seed(s)`, levelTable(result)),
    section(`${primary} at each seed`, seedTable(result)),
    section("What happened in the cells", cellNotes(result)),
    ...endpoints.map(({ name, unit }) =>
      section(
        `${name}${name === primary ? " (primary)" : ""}${unit === "share" ? ", in points" : ""}`,
        contrastTable(contrasts.filter(({ endpoint }) => endpoint === name)),
      ),
    ),
    contrasts.length > 0 ? legend : "",
    ...(["Predictions", "Verdicts"] as const).map((title) =>
      section(
        title,
        (title === "Verdicts" ? result.verdicts : result.predictions).map(({ sentence }) => sentence),
      ),
    ),
    `To see it drawn: ${commandName} view ${shellPath(result.out)}`,
  ];
  return printable(sections.filter(Boolean).join("\n\n"));
}
