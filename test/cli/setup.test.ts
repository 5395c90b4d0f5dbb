import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { rlvr, scratch } from "../support/cli.js";

test("setup prints the device, as text or as JSON", async () => {
  const engine = JSON.parse((await rlvr(["setup", "--json"])).stdout);
  expect(engine).toMatchObject({ threads: 1, libtorch: expect.stringMatching(/^2\.13\./) });
  expect(existsSync(engine.addon)).toBe(true);
  const again = await rlvr(["setup"]);
  expect(again).toMatchObject({ code: 0, stderr: "" });
  expect(again.stdout).toMatch(new RegExp(`^device +${engine.device}\n`));
});

test("with no tools on the PATH, setup fails with one message and no stack", async () => {
  const env = { PATH: scratch(), RLVR_CACHE: join(scratch(), "cache"), LIBTORCH: "", CXX: "", PYTHON: "" };
  const { code, stdout, stderr } = await rlvr(["setup"], { env });
  expect({ code, stdout }).toEqual({ code: 3, stdout: "" });
  expect(stderr).toMatch(
    /^rlvr: setting up the engine needs:\n( {2}- .*\n)+Run this, then try again:\n.*\nWithout root.*\n$/,
  );
});
