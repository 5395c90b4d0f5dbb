// `npm pack` runs this, to put a prebuilt addon into the package.

import { copyFileSync, mkdirSync, rmSync } from "node:fs";
import { dirname } from "node:path";
import { RunError } from "../base/errors.js";
import { packagePath } from "../base/paths.js";
import { hasCpuWheel } from "./cpu-wheel.js";
import { buildPortableAddon } from "./index.js";
import { prebuiltPath } from "./prebuilt.js";
import { runProgram } from "./programs.js";

/** The newest versions of symbols that Red Hat 8 has, which is the oldest system that LibTorch loads on. */
const newest: Record<string, string> = { GLIBC: "2.28", GLIBCXX: "3.4.25", CXXABI: "1.3.11" };
const byVersion = new Intl.Collator("en", { numeric: true }).compare;

async function refuseNewSymbols(addon: string): Promise<void> {
  const { ok, output } = await runProgram(["readelf", "--dyn-syms", "--wide", addon]);
  if (!ok) throw new RunError(`packing needs readelf, from binutils: ${output}`);
  const tooNew = [...output.matchAll(/\S+@([A-Z]+)_([\d.]+)/g)].filter(
    ([, library = "", version = ""]) => byVersion(version, newest[library] ?? version) > 0,
  );
  if (tooNew.length === 0) return;
  throw new RunError(
    `the addon would not load on glibc 2.28, since it needs ${tooNew.map(([symbol]) => symbol).join(", ")}. ` +
      "Pack on Debian 12 or an older system, or give those symbols older versions in native/old-glibc.h.",
  );
}

if (hasCpuWheel) {
  const addon = await buildPortableAddon(console.error);
  await refuseNewSymbols(addon);
  const target = prebuiltPath(packagePath("native"));
  rmSync(dirname(target), { recursive: true, force: true });
  mkdirSync(dirname(target));
  copyFileSync(addon, target);
} else {
  console.error("This package gets no prebuilt addon, which can only be built on Linux x64.");
}
