import type { Command } from "commander";
import { exportModel } from "../api/export.js";
import { shellPath } from "../base/paths.js";
import type { ExportConfig, ExportResult } from "../export/export.js";
import { exportConfigShape } from "../export/export.js";
import { addConfigFlags, configFromFlags } from "./config-flags.js";
import { terminalReporter } from "./reporter.js";
import { print, printable } from "./terminal.js";

function describe({ format, dtype, out, files, bytes }: ExportResult): string {
  const size = bytes < 1e9 ? `${(bytes / 1e6).toFixed(1)} MB` : `${(bytes / 1e9).toFixed(2)} GB`;
  const wrote = `Wrote ${shellPath(out)} (${format}, ${dtype}, ${size}).`;
  if (format !== "gguf") return `${wrote} Its README.md has the results and the prompt.`;
  return [
    `${wrote} Run it with either of:`,
    `  llama-server --jinja --model ${shellPath(out)}`,
    `  ollama create my-model -f ${shellPath(files[1] ?? "")}`,
  ].join("\n");
}

export function define(command: Command): void {
  command.argument("<run>", "a run's folder, or any other model");
  addConfigFlags(command, exportConfigShape);
  command
    .option("--json", "Print the result as one JSON object.")
    .action(async (run: string, flags: Record<string, unknown>) => {
      const reporter = terminalReporter();
      const config = configFromFlags({ run }, flags, exportConfigShape) as ExportConfig;
      const result = await exportModel({
        ...config,

        ...reporter,
      });
      print(flags.json ? JSON.stringify(result) : printable(describe(result)));
    });
}
