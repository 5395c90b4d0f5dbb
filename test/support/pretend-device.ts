// Builds native/pretend. Loading it makes that device the accelerator of the whole process.
import { packagePath } from "../../src/base/paths.js";
import { ensureAddon } from "../../src/setup/index.js";

export const { addon: pretendAddon } = await ensureAddon({ sources: packagePath("native/pretend") });

/** For a process of the command line that is to run on it. */
export const onPretendDevice = {
  RLVR_DEVICE: "auto",
  NODE_OPTIONS: `--require ${JSON.stringify(pretendAddon)}`,
};
