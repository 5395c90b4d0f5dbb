// A small stand-in for PyTorch's wheel, from a folder and from an index on loopback.
import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { unpackCpuWheel } from "../../src/setup/cpu-wheel.js";
import { scratch } from "../support/cli.js";
import { dataFile } from "../support/data-file.js";
import { serveIndex } from "../support/wheel-index.js";

const folder = scratch();
const name = "torch-1.0+cpu-any.whl";
for (const file of ["include/a/b.h", "lib/libc10.so", "lib/libtorch_python.so", "nn/linear.py"]) {
  dataFile(join("torch", file), file.repeat(100), folder);
}
execFileSync("python3", ["-m", "zipfile", "-c", name, "torch"], { cwd: folder });
const bytes = readFileSync(join(folder, name));
const wheel = { name, bytes: bytes.length, sha256: createHash("sha256").update(bytes).digest("hex") };

beforeEach(() => {
  vi.stubEnv("RLVR_CACHE", scratch());
  vi.stubEnv("PIP_FIND_LINKS", "");
});
afterEach(() => vi.unstubAllEnvs());

async function unpacked(known = wheel) {
  const target = scratch();
  await unpackCpuWheel(target, () => {}, known);
  return readdirSync(target, { recursive: true })
    .filter((file) => String(file).includes("."))
    .sort();
}
const wanted = ["torch/include/a/b.h", "torch/lib/libc10.so"];

test("a folder of PIP_FIND_LINKS comes before the index, and only its own file is taken", async () => {
  const index = await serveIndex(name, bytes);
  vi.stubEnv("RLVR_TORCH_INDEX", index.url);
  vi.stubEnv("PIP_FIND_LINKS", `${scratch()} file://${folder}`);
  expect(await unpacked()).toEqual(wanted);
  await expect(unpacked({ ...wheel, sha256: "0".repeat(64) })).rejects.toThrow("its SHA-256 differs");
  expect(index.requests).toEqual([]);
});

test("a mirror's link is followed with its login, and a broken transfer goes on", async () => {
  const index = await serveIndex(name, bytes, { breakAt: 300 });
  vi.stubEnv("RLVR_TORCH_INDEX", index.url.replace("//", "//me:p%40ss@"));
  expect(await unpacked()).toEqual(wanted);
  expect(index.requests.at(-1).headers).toMatchObject({
    range: "bytes=300-",
    authorization: `Basic ${btoa("me:p@ss")}`,
  });
});

test("a mirror with other bytes is refused", async () => {
  vi.stubEnv("RLVR_TORCH_INDEX", (await serveIndex(name, Buffer.from(bytes).reverse())).url);
  await expect(unpacked()).rejects.toThrow(/does not match its checksum.*RLVR_TORCH_INDEX/);
});
