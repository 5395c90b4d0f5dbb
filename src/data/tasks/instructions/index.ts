// Requests to write something under constraints that a program can check. The level is the number of constraints,
// and a template is the kind of the first.
import { Random } from "../../../base/random.js";
import type { Level, Task, Template } from "../types.js";
import { type Constraint, constraints } from "./constraints.js";
import { writingsOf } from "./own-writings.js";
import { writings as builtIn, type Writing } from "./writings.js";

/** `first`, and as many of the `allowed` kinds as make `count` with no conflict. They come in the order of applying. */
function chooseKinds(random: Random, first: string, count: number, allowed: readonly string[]): Constraint[] {
  const chosen: Constraint[] = [];
  for (const name of [first, ...random.shuffled(allowed)]) {
    const kind = constraints[name] as Constraint;
    const conflicts = chosen.some(
      (other) => other === kind || other.settles.some((aspect) => kind.settles.includes(aspect)),
    );
    if (!conflicts && chosen.length < count) chosen.push(kind);
  }
  return Object.values(constraints).filter((kind) => chosen.includes(kind));
}

function template(first: string, count: number, writings: readonly Writing[]): Template {
  return (random, _, allowed) => {
    const { request, sentences } = random.pick(writings);
    const kinds = chooseKinds(random, first, count, allowed);
    if (kinds.length < count) return undefined;
    let parts = sentences.slice(0, random.integer(3, 6));
    const asked = kinds.map((kind) => {
      const applied = kind.apply(random, { request, parts });
      parts = applied.parts;
      return { id: kind.id, wording: random.pick(applied.wordings), kwargs: applied.kwargs ?? {} };
    });
    const rules = random.shuffled(asked).map(({ wording }) => wording);
    const lines = rules.toSpliced(random.uniform() < 0.15 ? 1 : 0, 0, request);
    // Drawn by the words, since prompts that differ only in spacing are one problem.
    const gap = new Random(...lines).pick([" ", " ", "\n", "\n\n"]);
    return {
      // So a held-out row never asks for a text that a training row's solution has shown.
      content: request,
      columns: {
        prompt: lines.join(gap),
        solution: parts.join(" "),
        instruction_id_list: asked.map(({ id }) => id),
        kwargs: asked.map(({ kwargs }) => kwargs),
      },
    };
  };
}

function levelsOf(writings: readonly Writing[]): Level[] {
  return [1, 2, 3].map((count) => ({
    templates: Object.fromEntries(
      Object.keys(constraints).map((name) => [name, template(name, count, writings)]),
    ),
  }));
}

export const instructions: Task = {
  reward: { use: "ifeval", onlyAsked: true, minWords: 12 },
  heldOutShare: 0.25,
  levels: levelsOf(builtIn),
  levelsFrom: (rows) => levelsOf(writingsOf(rows)),
};
