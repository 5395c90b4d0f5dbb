// Real compiler, linker and loader, on an empty stand-in for LibTorch and a scripted stand-in for Python.
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import {
  appendFileSync,
  cpSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  writeFileSync,
} from "node:fs";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { InputError } from "../../src/base/errors.js";
import { suitableBuild, whyNoCuda } from "../../src/setup/gpu.js";
import { ensureAddon } from "../../src/setup/index.js";
import { findPython } from "../../src/setup/tools.js";
import { installLibTorch } from "../../src/setup/wheel.js";
import { scratch } from "../support/cli.js";
import { serveIndex } from "../support/wheel-index.js";

function writeTree(files: Record<string, string>) {
  const folder = scratch();
  for (const [name, text] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), text, { mode: 0o755 });
  }
  return folder;
}

const emptyLibrary = join(scratch(), "empty.so");
execFileSync("c++", ["-shared", "-x", "c++", "/dev/null", "-o", emptyLibrary]);

function fakeTorch(version = "2.13.0") {
  const folder = writeTree({
    "include/torch/headeronly/version.h": `#define TORCH_VERSION \\\n  "${version}"\n`,
    "__init__.py": "",
  });
  const extension = process.platform === "darwin" ? "dylib" : "so";
  for (const name of ["torch_cpu", "c10"]) cpSync(emptyLibrary, join(folder, `lib/lib${name}.${extension}`));
  return folder;
}

/** Logs pip's arguments, then runs the shell code `pip` with `$target` set. */
function useFakePython({ report = {}, pip = "exit 1" }) {
  const folder = writeTree({
    python: `#!/bin/sh
      if [ "$1" = -c ]; then echo '${JSON.stringify({ minor: 11, hasPip: true, ...report })}'; exit; fi
      all="$*"; echo "$all" >> "$0.log"
      while [ "$1" != --target ]; do shift; done; target="$2"
      ${pip}`,
    "python.log": "",
  });
  vi.stubEnv("PYTHON", join(folder, "python"));
  return () => readFileSync(join(folder, "python.log"), "utf8").split("\n").filter(Boolean);
}

function stubSources() {
  return writeTree({
    "value.h": "#define VALUE 40\n",
    "parts.h": '#include "value.h"\n',
    "part.cc": '#include "parts.h"\nint part() { return VALUE; }\n',
    "kernels/kernels.cc": "namespace RLVR_ISA { int kernel() { return 2; } }\n",
    "addon.cc": `#include <node_api.h>
      int part();
      namespace portable { int kernel(); }
      NAPI_MODULE_INIT() {
        napi_value answer;
        napi_create_int32(env, part() + portable::kernel(), &answer);
        napi_set_named_property(env, exports, "answer", answer);
        return exports;
      }`,
  });
}

async function setUp(sources = stubSources()) {
  const messages: string[] = [];
  const ready = await ensureAddon({ sources, onProgress: (message) => messages.push(message) });
  const compiled = messages.filter((message) => message.startsWith("Compiling"));
  return { ...ready, messages, compiled, answer: createRequire(import.meta.url)(ready.addon).answer };
}

let cache: string;
beforeEach(async () => {
  vi.stubEnv("RLVR_TORCH_INDEX", (await serveIndex("another.whl", Buffer.of())).url);
  cache = scratch();
  vi.stubEnv("RLVR_CACHE", cache);
  for (const name of ["LIBTORCH", "CI", "RLVR_WERROR", "PIP_FIND_LINKS"]) vi.stubEnv(name, "");
  vi.stubEnv("CUDA_VISIBLE_DEVICES", undefined);
  useFakePython({});
});
afterEach(() => vi.unstubAllEnvs());

test("builds once for two callers, then recompiles only what a header reaches", async () => {
  vi.stubEnv("LIBTORCH", fakeTorch());
  const sources = stubSources();
  const [first, second] = await Promise.all([setUp(sources), setUp(sources)]);
  expect(first).toMatchObject({ answer: 42, version: "2.13.0", cuda: false });
  expect(first.compiled).toHaveLength(process.arch === "x64" ? 5 : 3);
  expect(second).toMatchObject({ addon: first.addon, messages: [expect.stringContaining("Waiting")] });
  expect(await setUp(stubSources())).toMatchObject({ addon: first.addon, messages: [] });
  writeFileSync(join(sources, "value.h"), "#define VALUE 50\n");
  expect(await setUp(sources)).toMatchObject({ answer: 52, compiled: ["Compiling part.cc"] });
  expect(readdirSync(cache)).toEqual(["addon"]);
});

test("a warning passes unless strict, and an addon that does not load is not kept", async () => {
  vi.stubEnv("LIBTORCH", fakeTorch());
  const sources = stubSources();
  appendFileSync(join(sources, "part.cc"), "void idle(int unused) {}\n");
  expect((await setUp(sources)).messages.join()).toContain("unused");
  vi.stubEnv("RLVR_WERROR", "1");
  await expect(setUp(sources)).rejects.toThrow("part.cc did not compile");
  writeFileSync(join(sources, "part.cc"), "");
  await expect(setUp(sources)).rejects.toThrow("does not load");
  await expect(setUp(sources)).rejects.toThrow("does not load");
});

test("is not stopped by a killed set-up's pip that is still unpacking", async () => {
  vi.stubEnv("LIBTORCH", fakeTorch());
  const unpack = `for (let file = 0; ; file++) try {
    if (file === 500) fs.writeSync(1, "busy");
    fs.mkdirSync(process.argv[1], { recursive: true });
    fs.writeFileSync(process.argv[1] + "/" + (file % 500), "");
  } catch {}`;
  const orphan = spawn(process.execPath, ["-e", unpack, join(cache, "staging/build-killed")]);
  try {
    await once(orphan.stdout, "data");
    expect((await setUp()).answer).toBe(42);
  } finally {
    orphan.kill();
    await once(orphan, "exit");
  }
});

test("refuses a LIBTORCH that is no LibTorch or another version", async () => {
  vi.stubEnv("LIBTORCH", scratch());
  await expect(setUp()).rejects.toThrow(InputError);
  vi.stubEnv("LIBTORCH", fakeTorch("2.9.1"));
  await expect(setUp()).rejects.toThrow("it is version 2.9.1, and 2.11 to 2.14 is needed");
});

test("uses an importable torch, and afterwards needs no Python", async () => {
  const torch = fakeTorch("2.14.1");
  const pipCalls = useFakePython({ report: { torch, hasPip: false } });
  expect(await setUp()).toMatchObject({ version: "2.14.1", answer: 42 });
  expect(pipCalls()).toEqual([]);
  vi.stubEnv("PYTHON", join(cache, "absent"));
  expect((await setUp()).messages).toEqual([]);
  expect(existsSync(join(torch, "__init__.py"))).toBe(true);
});

test("passes over a torch that does not load, tries local files, and announces the download", async () => {
  const torch = fakeTorch();
  for (const name of readdirSync(join(torch, "lib"))) writeFileSync(join(torch, "lib", name), "broken");
  const pipCalls = useFakePython({
    report: { torch, minor: 9 },
    pip: `case "$all" in *--no-index*) exit 1;; esac; cp -R "${fakeTorch()}" "$target/torch"`,
  });
  const { libtorch, messages } = await setUp();
  expect(readdirSync(libtorch)).toEqual(["include", "lib"]);
  expect(messages.join("\n")).toMatch(
    /does not load into Node[\s\S]*local files\nDownloading .*\(about \d+ [MG]B\)/,
  );
  expect(pipCalls()).toEqual([
    expect.stringContaining("--no-index"),
    expect.stringContaining("--python-version"),
  ]);
});

test("no network gives one message with the fix, and leaves nothing", async () => {
  useFakePython({
    pip: `mkdir "$target/torch"; echo "WARNING: Retrying after connection broken by 'NewConnectionError'"
      echo "ERROR: No matching distribution found"; exit 1`,
  });
  await expect(setUp()).rejects.toThrow(/no connection\nCheck the network.*PIP_FIND_LINKS/);
  expect(readdirSync(cache)).toEqual([]);
});

test("names every missing tool at once, before any download", async () => {
  useFakeCards("NVIDIA L4, 8.9, 580.65.06");
  const pipCalls = useFakePython({});
  vi.stubEnv("CXX", join(cache, "absent"));
  await expect(setUp()).rejects.toThrow(/needs:\n {2}- a C\+\+ compiler.*\nRun this/);
  expect(pipCalls()).toEqual([]);
  useFakePython({ report: { hasPip: false } });
  await expect(setUp()).rejects.toThrow(/compiler.*\n {2}- pip.*\nRun this/);
  vi.stubEnv("PYTHON", join(cache, "absent"));
  await expect(setUp()).rejects.toThrow(/compiler.*\n.*Python 3.*\n.*pip.*\nRun this.*\n.*(install|pacman)/);
});

test("a cache that can't be written names the setting that moves it", async () => {
  vi.stubEnv("RLVR_CACHE", join(emptyLibrary, "cache"));
  await expect(setUp()).rejects.toThrow("Set RLVR_CACHE");
});

/** Puts an nvidia-smi that lists these cards first on the PATH. */
function useFakeCards(...cards) {
  const folder = writeTree({
    "nvidia-smi": `#!/bin/sh\nprintf '%s\\n' ${cards.map((card) => `"${card}"`).join(" ")}`,
  });
  vi.stubEnv("PATH", `${folder}:${process.env.PATH}`);
}

test.for([
  [["NVIDIA H100 80GB HBM3, 9.0, 580.65.06"], "cu130"],
  [["NVIDIA H100 80GB HBM3, 9.0, 550.54.15"], "cu126"],
  [["Tesla T4, 7.5, 580.65.06", "Tesla V100-SXM2-16GB, 7.0, 580.65.06"], "cu126"],
  [["NVIDIA B200, 10.0, 570.86.10"], "cpu"],
  [["Tesla K80, 3.7, 470.256.02"], "cpu"],
])("%j gets the %s build", ([cards, build]) => {
  useFakeCards(...cards);
  expect(suitableBuild()).toBe(build);
});

test.each(["", "-1"])("a card that CUDA_VISIBLE_DEVICES=%j hides gets the cpu build", (devices) => {
  useFakeCards("NVIDIA L4, 8.9, 580.65.06");
  vi.stubEnv("CUDA_VISIBLE_DEVICES", devices);
  expect(suitableBuild()).toBe("cpu");
});

test("without a compiler, the CUDA build is not downloaded in place of the CPU's", async () => {
  vi.stubEnv("CUDA_VISIBLE_DEVICES", "");
  const python = await findPython();
  const failure = (hasCompiler: boolean) =>
    installLibTorch({ python, hasCompiler, staging: scratch(), onProgress() {} }).catch(String);
  expect(await failure(true)).toContain("NVIDIA's libraries");
  const without = await failure(false);
  expect(without).toContain("LibTorch could not be installed");
  expect(without).not.toContain("NVIDIA's libraries");
});

test("beside a GPU, a CPU build comes last, is cached apart, and its runs are told why", async () => {
  useFakeCards("NVIDIA A100-SXM4-40GB, 8.0, 535.104.05");
  const pipCalls = useFakePython({
    report: { torch: fakeTorch("2.11.0") },
    pip: `case "$all" in *--no-index*) cp -R "${fakeTorch()}" "$target/torch";; *) exit 1;; esac`,
  });
  const { libtorch, messages } = await setUp();
  expect(messages[0]).toContain("it is built without CUDA");
  expect(pipCalls()[1]).toContain("torch==2.13.0+cu126");
  expect(libtorch).toContain("-cu126/");
  expect(whyNoCuda({ folder: libtorch, cuda: false, cache })).toMatch(/without CUDA.*A100.*Delete .*cu126/);
});
