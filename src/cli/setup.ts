import type { Command } from "commander";
import { ensureAddon } from "../setup/index.js";
import { describeEngine } from "../tensor/device.js";
import { note, print, table } from "./terminal.js";

export function define(command: Command): void {
  command.option("--json", "print one JSON object").action(async ({ json }: { json?: boolean }) => {
    const { addon, libtorch: libtorchFolder } = await ensureAddon({ onProgress: note });
    const engine = await describeEngine();
    const rows = [
      ["device", engine.device],
      ["threads", String(engine.threads)],
      ["kernels", engine.kernels],
      ["LibTorch", `${engine.libtorch} in ${libtorchFolder}`],
    ];
    print(json ? JSON.stringify({ ...engine, libtorchFolder, addon }) : table(rows));
  });
}
