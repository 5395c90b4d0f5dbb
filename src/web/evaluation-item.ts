import { basename, join } from "node:path";
import { evaluationLayout, readProblems, readReport } from "../evaluate/report/files.js";
import { percent } from "../stats/figures.js";
import { confine, stampOf } from "./confine.js";
import { linterOf } from "./findings.js";
import type { Item, Linter } from "./item.js";
import { type Answer, type EvaluationView, evaluationSides } from "./protocol.js";
import { forSharing } from "./state.js";

export class EvaluationItem implements Item {
  readonly kind = "evaluation";
  readonly #folder: string;

  constructor(folder: string) {
    this.#folder = folder;
  }

  stamp(): string {
    const files = Object.values(evaluationLayout).map((name) => join(this.#folder, name));
    return stampOf(files.map((file) => confine(this.#folder, file)));
  }

  describe(): ReturnType<Item["describe"]> {
    const { names, comparison, accuracy, warnings, createdAt, model } = readReport(this.#folder);
    const samples = model.sampled ? `, ${model.sampled.samples} samples` : "";
    return {
      state: "finished",
      createdAt,
      label: `evaluation on ${basename(names.data)}${samples}`,
      about: `${names.model}${names.baseline ? ` against ${names.baseline}` : ""}, on ${names.data}`,
      headline: comparison && { ...comparison.accuracy, set: names.data, measure: "accuracy" },
      result: `${percent(accuracy)} right`,
      warnings: warnings.length,
    };
  }

  view(): EvaluationView {
    const report = readReport(this.#folder);
    return {
      kind: "evaluation",
      report: { ...report, ...forSharing({ out: report.out, names: report.names }) },
    };
  }

  answers(step: number, set: string): (Answer | null)[] {
    const records = readProblems(this.#folder).filter((record) => (record.set ?? "") === set);
    return records.map(({ prompt, expected, model, baseline }) => {
      const result = step === evaluationSides.before ? baseline : model;
      if (!result) return null;
      const { text, ...verdict } = result.greedy;
      return {
        prompt,
        expected,
        completion: text,
        ...verdict,
        samples: result.samples,
        solved: result.solved,
      };
    });
  }

  linter(): Linter | undefined {
    return linterOf(readReport(this.#folder).settings.rewards);
  }
}
