// Filters over rollouts and held-out rows. The server runs them on a run's files, and an exported page on its own data.
import { compareProblems, type ProblemComparison } from "../stats/problems.js";
import type {
  Answer,
  Change,
  Group,
  GroupPage,
  GroupQuery,
  Problem,
  ProblemPage,
  ProblemQuery,
  Rollout,
  TextQuery,
  VerdictFilter,
} from "./protocol.js";

const groupsPerPage = 8;
export const problemsPerPage = 20;
/** A search stops after this long and says where to go on, so that a long run blocks nothing else. */
const sliceMilliseconds = 100;

export function hasSignal({ rollouts }: Group): boolean {
  return rollouts.some(
    ({ advantage, credit, episode }) => advantage || credit || episode?.turns.some((turn) => turn.advantage),
  );
}

const verdictTests: Record<VerdictFilter, (rollout: Rollout, group: Group) => boolean> = {
  right: ({ correct }) => correct === true,
  wrong: ({ correct }) => correct === false,
  truncated: ({ truncated }) => truncated,
  unjudged: ({ reward }) => reward === null,
  mixed: (_, { rollouts }) => [true, false].every((side) => rollouts.some(({ correct }) => correct === side)),
  "no-signal": (_, group) => !hasSignal(group),
};

function textsOf(prompt: string | readonly { content: string }[]): string[] {
  return typeof prompt === "string" ? [prompt] : prompt.map(({ content }) => content);
}

type Texts = (string | undefined)[];

/** Whether the completions, or unless the query rules them out the other texts, hold its text in any case. */
function finder({ text = "", within }: TextQuery): (completions: Texts, others: Texts) => boolean {
  const sought = text.toLowerCase();
  return (completions, others) =>
    sought === "" ||
    [...completions, ...(within ? [] : others)].some((each) => each?.toLowerCase().includes(sought));
}

/** `steps` rise. */
export function findGroups(
  steps: readonly number[],
  read: (step: number) => Group[],
  { step: only, row, verdict, from, ...textQuery }: GroupQuery,
): GroupPage {
  const holds = finder(textQuery);
  const groups: GroupPage["groups"] = [];
  const deadline = performance.now() + sliceMilliseconds;
  const wanted = steps.filter((step) => step === (only ?? step) && step <= (from?.step ?? step)).reverse();
  for (const [index, step] of wanted.entries()) {
    if (index > 0 && performance.now() > deadline) return { groups, next: { step, group: 0 } };
    for (const group of read(step)) {
      if ((step === from?.step && group.group < from.group) || group.row !== (row ?? group.row)) continue;
      const matches = group.rollouts.map((rollout) => {
        if (verdict && !verdictTests[verdict](rollout, group)) return false;
        const messages = rollout.episode?.messages ?? [];
        const replies = messages.filter(({ role }) => role === "assistant").map(({ content }) => content);
        const reasons = Object.values(rollout.terms).map(({ reason }) => reason);
        return holds(
          [rollout.completion, ...replies],
          [...textsOf(group.prompt), ...textsOf(messages), ...reasons],
        );
      });
      if (!matches.includes(true)) continue;
      if (groups.length === groupsPerPage) return { groups, next: { step, group: group.group } };
      groups.push({ ...group, matches });
    }
  }
  return { groups };
}

type Answers = readonly (Answer | null)[];

function changeOf({ correct: was }: Answer, { correct: is }: Answer): Change {
  if (typeof was !== "boolean" || typeof is !== "boolean") return "unjudged";
  if (was === is) return is ? "right" : "wrong";
  return is ? "gained" : "lost";
}

export function pairRows(before: Answers, after: Answers): Problem[] {
  return after.flatMap((is, index) => {
    const was = before[index] ?? undefined;
    return is ? [{ index, change: changeOf(was ?? is, is), before: was, after: is }] : [];
  });
}

export function countChanges(problems: readonly Problem[]): Record<Change, number> {
  const changes = { gained: 0, lost: 0, wrong: 0, right: 0, unjudged: 0 };
  for (const { change } of problems) changes[change]++;
  return changes;
}

export function findProblems(read: (step: number) => Answers, query: ProblemQuery): ProblemPage {
  const holds = finder(query);
  const found = pairRows(read(query.before), read(query.after)).filter(({ before, after }) =>
    holds([before?.completion, after.completion], [...textsOf(after.prompt), before?.reason, after.reason]),
  );
  const chosen = found.filter(({ change }) => change === (query.change ?? change));
  return {
    problems: chosen.slice(query.offset, query.offset + problemsPerPage),
    changes: countChanges(found),
    total: chosen.length,
  };
}

/** The accuracy of `other` less that of `own`. Null unless both answered the same rows. */
export function compareAnswers(own: Answers, other: Answers): ProblemComparison | null {
  const isSameRow = (answer: Answer | null, row: number): boolean =>
    JSON.stringify([answer?.prompt, answer?.expected]) ===
    JSON.stringify([own[row]?.prompt, own[row]?.expected]);
  if (own.length !== other.length || !other.every(isSameRow)) return null;
  const rows = own.map((answer, row) => ({
    problem: answer?.problem ?? JSON.stringify(answer?.prompt),
    trainedOn: answer?.trainedOn || other[row]?.trainedOn,
    before: answer?.correct,
    after: other[row]?.correct,
  }));
  const change = compareProblems(rows);
  return change.pairs > 0 ? change : null;
}
