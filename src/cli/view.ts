import type { Command } from "commander";
import { shellPath } from "../base/paths.js";
import { defaultPort } from "../web/server.js";
import { type DashboardFile, defaultCompletionsMb, view } from "../web/view.js";
import { note, print, printable, warn } from "./terminal.js";

interface Flags {
  port?: number;
  out?: string;
  completionsMb?: number;
  json?: boolean;
}

function describeFile({ file, bytes, partial }: DashboardFile): string {
  const lines = [`Wrote ${shellPath(file)} (${(bytes / 1e6).toFixed(1)} MB). It needs no network.`];
  for (const { run, stepsKept, steps, evaluationsKept, evaluations } of partial) {
    lines.push(
      `  ${run}: holds the rollouts of ${stepsKept} of ${steps} steps, and the answers of ${evaluationsKept} of ${evaluations} evaluations`,
    );
  }
  if (partial.length > 0)
    lines.push("Curves and results are whole. For more completions, raise --completions-mb.");
  return printable(lines.join("\n"));
}

export function define(command: Command): void {
  command
    .argument("[paths...]", "runs, evaluations and studies, or folders that hold them", ["runs"])
    .option("--port <number>", `The port on 127.0.0.1. Default: ${defaultPort}, or a free one.`, Number)
    .option("--out <file.html>", "Write one self-contained file, and serve nothing.")
    .option(
      "--completions-mb <number>",
      `With --out: the most megabytes of completions to include. Default: ${defaultCompletionsMb}.`,
      Number,
    )
    .option("--json", "Print the address, or what was written, as one JSON object.")
    .action(async (paths: string[], { json, ...flags }: Flags) => {
      const result = await view({ ...flags, paths, onWarning: warn });
      if ("file" in result) return print(json ? JSON.stringify(result) : describeFile(result));
      for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, result.close);
      print(json ? JSON.stringify({ url: result.url }) : result.url);
      note("The dashboard is at that address, and follows runs as they train. Ctrl-C stops it.");
    });
}
