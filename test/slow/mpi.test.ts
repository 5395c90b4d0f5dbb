// Needs Open MPI, and for the network namespaces root and iproute2.
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { packagePath } from "../../src/base/paths.js";
import { RunReader } from "../../src/store/run-reader.js";
import { mpirunFlags, rlvr } from "../support/cli.js";
import { digitShare, outcomeOf, project, until } from "../support/runs.js";

const cli = [process.execPath, packagePath("dist/cli/main.js"), "train"];

function start(command, cwd) {
  const child = spawn(command[0], command.slice(1), { cwd });
  const output = { stdout: "", stderr: "" };
  for (const stream of ["stdout", "stderr"])
    child[stream].on("data", (text) => {
      output[stream] += text;
    });
  return once(child, "close").then(([code]) => ({ code, ...output }));
}

const mpirun = (ranks, args, cwd) =>
  start(["mpirun", ...mpirunFlags, "-n", String(ranks), ...cli, ...args], cwd);

/** The same rollouts, and the same losses, gradient norms and weights to rounding. */
function expectSameRun(folder, one, many) {
  const [a, b] = [one, many].map((name) => new RunReader(join(folder, name)));
  expect(b.metrics().length).toBe(a.metrics().length);
  for (const [index, line] of a.metrics().entries()) {
    const texts = (run) => run.rollouts(line.step).map(({ completion }) => completion);
    expect(texts(b)).toEqual(texts(a));
    expect(line.grad_norm).toBeGreaterThan(0);
    expect(b.metrics()[index].grad_norm / line.grad_norm).toBeCloseTo(1, 3);
    expect(b.metrics()[index].loss).toBeCloseTo(line.loss, 4);
  }
  const [own, other] = [a, b].map((run) => {
    const bytes = readFileSync(join(run.weights(), "adapter_model.safetensors"));
    return new Float32Array(new Uint8Array(bytes.subarray(8 + Number(bytes.readBigUInt64LE()))).buffer);
  });
  expect(Math.hypot(...own.map((value, index) => value - other[index])) / Math.hypot(...own)).toBeLessThan(
    1e-3,
  );
}

const small = { steps: 4, promptsPerStep: 5, learningRate: 1e-3 };

test.for(["dapo", "ppo", "sft"])("two ranks give one rank's gradient: %s", async (algorithm) => {
  const folder = project({ ...small, algorithm });
  expect((await rlvr(["train", "config.json", "--out", "one"], { cwd: folder })).code).toBe(0);
  const { code, stdout, stderr } = await mpirun(2, ["config.json", "--out", "two", "--json"], folder);
  expect(code, stderr).toBe(0);
  expect(JSON.parse(stdout).finished).toBe(true);
  expectSameRun(folder, "one", "two");
});

test("two ranks run a pipeline as one does", async () => {
  const stages = [
    { name: "warm", algorithm: "sft" },
    { name: "rl", algorithm: "grpo" },
  ];
  const folder = project({ ...small, stages });
  expect((await rlvr(["train", "config.json", "--out", "one"], { cwd: folder })).code).toBe(0);
  const { code, stdout, stderr } = await mpirun(2, ["config.json", "--out", "two", "--json"], folder);
  expect(code, stderr).toBe(0);
  expect(stderr).toContain("in each of 2 ranks");
  expect(JSON.parse(stdout).stages).toHaveLength(3);
  for (const stage of ["1-warm", "2-rl"]) expectSameRun(folder, `one/${stage}`, `two/${stage}`);
});

test("the number of threads does not change a run", async () => {
  const folder = project({ ...small, model: "random:small" });
  for (const threads of ["1", "2"])
    await rlvr(["train", "config.json", "--threads", threads, "--out", threads], { cwd: folder });
  expect(outcomeOf(join(folder, "2"))).toEqual(outcomeOf(join(folder, "1")));
});

test("a killed rank ends the job, which resumes on three ranks", async () => {
  const folder = project({ ...small, steps: 6, checkpointEvery: 2, algorithm: "grpo" });
  const [armed, victim] = [join(folder, "armed"), join(folder, "victim")];
  writeFileSync(
    join(folder, "digits.mjs"),
    `import { existsSync, writeFileSync } from "node:fs";
     export default async (input) => {
       if (input.step === 4 && process.env.OMPI_COMM_WORLD_RANK === "1" && existsSync("armed") && !existsSync("victim")) {
         writeFileSync("victim", "");
         process.kill(process.pid, "SIGKILL");
       }
       return (${digitShare})(input);
     };`,
  );
  await rlvr(["train", "config.json", "--out", "one"], { cwd: folder });
  writeFileSync(armed, "");
  const killed = mpirun(2, ["config.json", "--out", "many"], folder);
  await until(() => existsSync(victim));
  expect((await killed).code).not.toBe(0);
  expect(new RunReader(join(folder, "many")).metrics().length).toBe(3);
  const { code, stderr } = await mpirun(3, ["--resume", "--out", "many"], folder);
  expect(code, stderr).toBe(0);
  expect(stderr).toContain("Resuming after step 2");
  expectSameRun(folder, "one", "many");
});

test("two ranks in two network namespaces give one rank's gradient", async () => {
  const folder = project({ ...small, algorithm: "grpo" });
  const ip = (words) => execFileSync("ip", words.split(" "), { encoding: "utf8" });
  const hosts = [1, 2].map((host) => ({ name: `rlvr${process.pid}-${host}`, address: `10.213.0.${host}` }));
  for (const { name } of hosts) {
    ip(`netns add ${name}`);
    onTestFinished(() => void ip(`netns delete ${name}`));
  }
  const [here, there] = hosts;
  ip(`link add wire netns ${here.name} type veth peer name wire netns ${there.name}`);
  for (const { name, address } of hosts) {
    ip(`-n ${name} address add ${address}/24 dev wire`);
    for (const link of ["wire", "lo"]) ip(`-n ${name} link set ${link} up`);
  }
  // It stands in for ssh, and gives the other host a name of its own.
  const agent = join(folder, "agent");
  const enter = `ip netns exec ${there.name} unshare --uts sh -c "hostname other; $*"`;
  writeFileSync(agent, `#!/bin/sh\nshift\nexec ${enter}\n`, { mode: 0o755 });
  const network = [
    "--mca",
    "plm_rsh_agent",
    agent,
    "--mca",
    "btl",
    "tcp,self",
    "--host",
    `${here.address},${there.address}`,
  ];

  await rlvr(["train", "config.json", "--out", "one"], { cwd: folder });
  const launch = ["ip", "netns", "exec", here.name, "mpirun", ...mpirunFlags, ...network, "-n", "2"];
  const { code, stderr } = await start([...launch, ...cli, "config.json", "--out", "two"], folder);
  expect(code, stderr).toBe(0);
  expectSameRun(folder, "one", "two");
  const [{ stats64 }] = JSON.parse(ip(`-n ${here.name} -json -statistics link show wire`));
  const adapter = readFileSync(join(folder, "two/adapter/adapter_model.safetensors"));
  expect(stats64.rx.bytes).toBeGreaterThan(small.steps * 0.8 * adapter.length);
});
