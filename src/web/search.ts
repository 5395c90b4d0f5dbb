// Filters over rollouts and held-out rows. The server runs them on a run's files, and an exported page on its own data.
import type { Prompt } from "../data/types.js";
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

function textsOf(prompt: Prompt): string[] {
  return typeof prompt === "string" ? [prompt] : prompt.map(({ content }) => content);
}

/** Whether any of the texts holds `text`, whatever the case. */
function finder(text = ""): (texts: (string | undefined)[]) => boolean {
  const sought = text.toLowerCase();
  return (texts) => sought === "" || texts.some((each) => each?.toLowerCase().includes(sought));
}

/** `steps` rise. */
export function findGroups(
  steps: readonly number[],
  read: (step: number) => Group[],
  { step: only, row, verdict, text, from }: GroupQuery,
): GroupPage {
  const holds = finder(text);
  const groups: GroupPage["groups"] = [];
  const deadline = performance.now() + sliceMilliseconds;
  const wanted = steps.filter((step) => step === (only ?? step) && step <= (from?.step ?? step)).reverse();
  for (const [index, step] of wanted.entries()) {
    if (index > 0 && performance.now() > deadline) return { groups, next: { step, group: 0 } };
    for (const group of read(step)) {
      if ((step === from?.step && group.group < from.group) || group.row !== (row ?? group.row)) continue;
      const inPrompt = holds(textsOf(group.prompt));
      const matches = group.rollouts.map(
        (rollout) =>
          (!verdict || verdictTests[verdict](rollout, group)) &&
          (inPrompt ||
            holds([
              rollout.completion,
              ...(rollout.episode?.messages.map(({ content }) => content) ?? []),
              ...Object.values(rollout.terms).map(({ reason }) => reason),
            ])),
      );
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
  const holds = finder(query.text);
  const found = pairRows(read(query.before), read(query.after)).filter(({ before, after }) =>
    holds([...textsOf(after.prompt), before?.completion, after.completion, before?.reason, after.reason]),
  );
  const chosen = found.filter(({ change }) => change === (query.change ?? change));
  return {
    problems: chosen.slice(query.offset, query.offset + problemsPerPage),
    changes: countChanges(found),
    total: chosen.length,
  };
}
