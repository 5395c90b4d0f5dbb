// Majority vote against an ORM and a PRM on the sweep model. Both scorers start from that model, and learn from
// the labels that `sample` makes of its answers to training problems. An interrupted run goes on where it stopped.
import { join } from "node:path";
import { describeReport } from "../src/cli/eval-report.js";
import { terminalReporter } from "../src/cli/reporter.js";
import { print, table } from "../src/cli/terminal.js";
import { readConfig } from "../src/config/read.js";
import { evaluate, sample, train } from "../src/index.js";
import { percent } from "../src/stats/figures.js";
import { RunReader } from "../src/store/run-reader.js";

export async function run([folder = "runs/selection"]: string[]): Promise<void> {
  const reporter = terminalReporter();
  const model = "recipe:sweep";
  const data = readConfig(model).data as { task: string };
  const labels = await sample({
    ...{ model, data, sampleRows: 600, samples: 8, format: ["orm", "prm"] },
    ...{ out: join(folder, "labels"), ...reporter },
  });
  const scorers = [["scorer", "labelled solutions", "right on held-out labels"]];
  for (const { format, file, rows } of labels.files) {
    const { out, finished } = await train({
      ...{ model, data: file, algorithm: format as "orm" | "prm", lora: false, learningRate: 3e-4 },
      ...{ steps: 200, promptsPerStep: 32, optimizer: { schedule: "cosine", warmupSteps: 10 } },
      ...{ evalEvery: 200, checkpointEvery: 50, out: join(folder, format), resume: true, ...reporter },
    });
    if (!finished) return;
    const agreement = new RunReader(out).evaluations().at(-1)?.metrics.agreement;
    scorers.push([format, String(rows), percent(agreement ?? Number.NaN)]);
  }
  const report = await evaluate({
    ...{ model, samples: 16, orm: join(folder, "orm"), prm: join(folder, "prm"), baseline: false },
    ...{ out: join(folder, "evaluation"), ...reporter },
  });
  print(`${table(scorers)}\n\n${describeReport(report)}`);
}
