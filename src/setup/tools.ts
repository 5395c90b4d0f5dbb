// Finds the compiler, Python and pip, and says how to install whichever is missing.
import { existsSync } from "node:fs";
import { RunError } from "../base/errors.js";
import { type CommandLine, commandLineOf, runProgram } from "./programs.js";

export interface Compiler {
  command: CommandLine;
  /** What `--version` prints. */
  identity: string;
}

export interface Python {
  command: CommandLine;
  /** 11 for Python 3.11. */
  minor: number;
  hasPip: boolean;
  /** The folder of the torch that it would import. */
  torch?: string;
}

export interface MissingTool {
  tool: "compiler" | "python" | "pip";
  problem: string;
}

export function compilerSetting(): string {
  return process.env.CXX?.trim() || "c++";
}

export async function findCompiler(): Promise<Compiler | MissingTool> {
  const command = commandLineOf(compilerSetting());
  const name = process.env.CXX ? `CXX=${process.env.CXX}` : "c++";
  const version = await runProgram([...command, "--version"]);
  if (!version.ok) return { tool: "compiler", problem: `a C++ compiler (${name} does not run)` };
  const trial = await runProgram([...command, "-std=c++20", "-fsyntax-only", "-x", "c++", "-"], {
    input: "#include <concepts>\nstatic_assert(std::integral<int>);\n",
  });
  if (trial.ok) return { command, identity: version.output };
  return { tool: "compiler", problem: `a compiler for C++20 (${name} is not one; CXX can name another)` };
}

// Looks for the packages without importing them, which would take seconds.
const pythonReport = `
import importlib.util, json, os, sys
torch = importlib.util.find_spec("torch")
report = {"minor": sys.version_info[1], "hasPip": bool(importlib.util.find_spec("pip"))}
if torch and torch.origin:
    report["torch"] = os.path.dirname(torch.origin)
print(json.dumps(report))`;

export async function findPython(): Promise<Python | undefined> {
  const { PYTHON } = process.env;
  for (const command of PYTHON ? [commandLineOf(PYTHON)] : [["python3"], ["python"]]) {
    const { ok, output } = await runProgram([...command, "-c", pythonReport]);
    const report = ok && output.match(/^\{"minor".*\}$/m);
    if (report) return { command, ...(JSON.parse(report[0]) as Omit<Python, "command">) };
  }
  return undefined;
}

const packageManagers = [
  {
    file: "/usr/bin/apt-get",
    install: "apt-get install",
    compiler: "g++",
    python: "python3",
    pip: "python3-pip",
  },
  {
    file: "/usr/bin/dnf",
    install: "dnf install",
    compiler: "gcc-c++",
    python: "python3",
    pip: "python3-pip",
  },
  {
    file: "/usr/bin/zypper",
    install: "zypper install",
    compiler: "gcc-c++",
    python: "python3",
    pip: "python3-pip",
  },
  { file: "/usr/bin/pacman", install: "pacman -S", compiler: "gcc", python: "python", pip: "python-pip" },
] as const;

function installCommand(missing: readonly MissingTool[]): string {
  // Apple's command line tools hold all three.
  if (process.platform === "darwin") return "xcode-select --install";
  const manager = packageManagers.find(({ file }) => existsSync(file)) ?? packageManagers[0];
  const sudo = process.getuid?.() === 0 ? "" : "sudo ";
  return `${sudo}${manager.install} ${missing.map(({ tool }) => manager[tool]).join(" ")}`;
}

/** What keeps this Python from fetching LibTorch. */
export function missingForPip(python: Python | undefined): MissingTool[] {
  if (python?.hasPip) return [];
  const pip: MissingTool = { tool: "pip", problem: "pip, to fetch LibTorch (unless LIBTORCH names a copy)" };
  const name = process.env.PYTHON ? `PYTHON=${process.env.PYTHON}` : "python3";
  return python ? [pip] : [{ tool: "python", problem: `Python 3, to run pip (${name} does not run)` }, pip];
}

export function missingToolsError(missing: readonly MissingTool[]): RunError {
  const list = missing.map(({ problem }) => `  - ${problem}\n`).join("");
  return new RunError(
    `setting up the engine needs:\n${list}Run this, then try again:\n  ${installCommand(missing)}\nWithout root, name your own tools in CXX and PYTHON.`,
  );
}
