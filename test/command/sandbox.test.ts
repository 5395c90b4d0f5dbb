import { execFileSync } from "node:child_process";
import { chmodSync, mkdtempSync, rmSync } from "node:fs";
import { afterAll, afterEach, expect, test, vi } from "vitest";
import { codeReward } from "../../src/verify/code/index.js";
import { commandReward } from "../../src/verify/command/index.js";
import { openSandbox } from "../../src/verify/sandbox/sandbox.js";
import { openReward } from "../support/built-in.js";
import { dataFile } from "../support/data-file.js";

const real = execFileSync("sh", ["-c", "command -v bwrap"], { encoding: "utf8" }).trim();
// Under root the sandbox starts as nobody, who can't enter the tests' own scratch folder.
const folder = mkdtempSync("/tmp/rlvr-bwrap-");
chmodSync(folder, 0o755);
afterAll(() => rmSync(folder, { recursive: true }));
afterEach(() => vi.unstubAllEnvs());

/** Puts a bwrap on the PATH that fails with `message` when it is given `option`, and whose help lacks that option. */
function bubblewrapWithout(option: string, message: string) {
  const script = `#!/bin/sh
[ "$1" = --help ] && { ${real} --help | grep -v -e ${option}; exit; }
for word; do [ "$word" = ${option} ] && { echo "bwrap: ${message}" >&2; exit 1; }; done
exec ${real} "$@"`;
  chmodSync(dataFile("bwrap", script, folder), 0o755);
  vi.stubEnv("PATH", `${folder}:${process.env.PATH}`);
}

const shell = () => openReward(commandReward, { file: "run.sh", command: "true" });
const printsOne = async () =>
  (await (await openReward(codeReward))("print(1)", { input: "", output: "1" })).score;

test("without --size, code runs and each file is limited", async () => {
  bubblewrapWithout("--size", "Unknown option --size");
  expect(await printsOne()).toBe(1);
  const sandbox = openSandbox("bubblewrap");
  const writes = async (bytes: number) => {
    const argv = ["sh", "-c", `head -c ${bytes} /dev/zero > file`];
    const limits = { memoryMb: 64, processes: 8, diskMb: 1 };
    const { child, done } = sandbox.start({ argv, limits, mounts: [], timeout: 30 });
    child.stderr.resume();
    return (await done).code === 0;
  };
  expect([await writes(1e6), await writes(2e6)]).toEqual([true, false]);
});

test("where no /proc can be mounted, Python still runs, and commands are refused with the cure", async () => {
  bubblewrapWithout("--proc", "Can't mount proc on /newroot/proc: Operation not permitted");
  expect(await printsOne()).toBe(1);
  await expect(shell()).rejects.toThrow(/systempaths=unconfined/);
});

test.each([
  ["setting up uid map: Permission denied", /apparmor_parser/],
  ["loopback: Failed RTM_NEWADDR: Operation not permitted", /apparmor_parser/],
  ["cannot open /proc/sys/user/max_user_namespaces: Read-only file system", /systempaths=unconfined/],
  ["No permissions to create new namespace", /seccomp=unconfined/],
])("%s has its cure", async (message, cure) => {
  bubblewrapWithout("--unshare-user", message);
  await expect(shell()).rejects.toThrow(cure);
});
