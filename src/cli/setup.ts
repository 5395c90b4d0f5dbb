import { cpus, release, totalmem } from "node:os";
import type { Command } from "commander";
import { version } from "../base/version.js";
import { inspectDevice } from "../engine/start.js";
import { findGpu } from "../setup/gpu.js";
import { ensureAddon } from "../setup/index.js";
import { note, print, table, warn } from "./terminal.js";

/** What a report of a fault needs, and nothing that says whose machine it is. */
function describeMachine(): Record<string, string> {
  const gpu = findGpu();
  return {
    "rlvr-ts": version,
    node: process.versions.node,
    system: `${process.platform} ${release()} ${process.arch}`,
    cpu: `${cpus().length} × ${cpus()[0]?.model}, ${(totalmem() / 1e9).toFixed(0)} GB`,
    gpu: gpu ? `${gpu.name}, compute capability ${gpu.capability}, driver ${gpu.driver}` : "none from NVIDIA",
  };
}

export function define(command: Command): void {
  command
    .option("--check", "check the device and train for a few seconds, then print a report")
    .option("--json", "print one JSON object")
    .action(async ({ check, json }: { check?: boolean; json?: boolean }) => {
      const { addon, libtorch: libtorchFolder, version: libtorch } = await ensureAddon({ onProgress: note });
      const inspected = await inspectDevice({ device: "auto", precision: "auto" });
      const { device, threads, precision, kernels, warnings } = inspected;
      for (const warning of warnings) warn(warning);
      const engine = { device, threads, precision, kernels };
      const rows = Object.entries(engine).map(([name, value]) => [name, String(value)]);
      if (!check) {
        rows.push(["LibTorch", `${libtorch} in ${libtorchFolder}`]);
        return print(json ? JSON.stringify({ ...engine, libtorch, libtorchFolder, addon }) : table(rows));
      }
      const { checkEngine } = await import("../api/check-device.js");
      const checks = [...inspected.checks, ...(await checkEngine())];
      const ok = checks.every(({ result }) => result !== "wrong");
      const machine = describeMachine();
      const report = [
        table([...Object.entries(machine), ["LibTorch", libtorch], ...rows]),
        table(checks.map(({ name, result, detail }) => [result, name, detail])),
        ok ? "The engine works here." : "Something computes wrongly here. Please send us this report.",
      ];
      print(
        json
          ? JSON.stringify({ ok, ...machine, ...engine, libtorch, checks, warnings })
          : report.join("\n\n"),
      );
      if (!ok) process.exitCode = 1;
    });
}
