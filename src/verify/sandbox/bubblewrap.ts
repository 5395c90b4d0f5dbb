// Builds the command line that confines a program. Nothing here starts a process.
import { existsSync, lstatSync, readlinkSync } from "node:fs";
import { dirname } from "node:path";
import type { Limits } from "./options.js";

export const WORK = "/work";
export const NOBODY = 65534;

/** A host path that the sandbox may read at `target`. */
export interface Mount {
  source: string;
  target: string;
}

export interface Confinement {
  limits: Limits;
  mounts: Mount[];
  /**
   * The program is process 1, which nothing inside can signal, and there is no /proc. Memory is limited as
   * address space, which is stricter than the default but too strict for runtimes such as V8.
   */
  harness?: boolean;
}

const SYSTEM = ["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc/alternatives", "/etc/ld.so.cache"];

export function isRoot(): boolean {
  return process.getuid?.() === 0;
}

export function isSystemPath(path: string): boolean {
  return SYSTEM.some((folder) => path === folder || path.startsWith(`${folder}/`));
}

/** Bubblewrap would make missing parents private to whoever runs it, so make them first. */
function bind({ source, target }: Mount): string[] {
  const parents: string[] = [];
  for (let path = dirname(target); path !== "/"; path = dirname(path)) parents.unshift("--dir", path);
  return [...parents, "--ro-bind", source, target];
}

function systemMounts(): string[] {
  return SYSTEM.filter((path) => existsSync(path)).flatMap((path) =>
    lstatSync(path).isSymbolicLink() && dirname(path) === "/"
      ? ["--symlink", readlinkSync(path), path]
      : bind({ source: path, target: path }),
  );
}

/**
 * The kernel exempts root from the process limit, so root hands over to nobody first. Nobody may be unable to
 * reach a mount (under /root, say), so an outer bubblewrap lays the mounts out where it can.
 */
function asNobody(bwrap: string, mounts: Mount[]): string[] {
  const drop = ["setpriv", `--reuid=${NOBODY}`, `--regid=${NOBODY}`, "--clear-groups"];
  if (mounts.length === 0) return drop;
  return [
    ...[bwrap, "--die-with-parent", ...systemMounts()],
    ...["--bind", "/proc", "/proc", "--dev-bind", "/dev", "/dev", "--dir", "/tmp"],
    ...mounts.flatMap(({ source }) => bind({ source, target: source })),
    ...["--cap-add", "CAP_SETUID", "--cap-add", "CAP_SETGID", ...drop],
  ];
}

export function memoryLimit({ limits, harness }: Confinement): string[] {
  return ["prlimit", `--${harness ? "as" : "data"}=${limits.memoryMb * 2 ** 20}`, "--core=0"];
}

/** The installed bubblewrap, and which of its later options it has. */
export interface Bubblewrap {
  path: string;
  /** From 0.7. */
  canSizeFolders: boolean;
  /** From 0.8. */
  canDisableUserns: boolean;
}

/** What goes in front of a program's command line. */
export function confine(
  confinement: Confinement,
  { path, canSizeFolders, canDisableUserns }: Bubblewrap,
): string[] {
  const { limits, mounts, harness } = confinement;
  const diskBytes = String(limits.diskMb * 2 ** 20);
  const scratch = (folder: string): string[] => [
    ...(canSizeFolders ? ["--size", diskBytes] : []),
    "--tmpfs",
    folder,
  ];
  return [
    ...(isRoot() ? asNobody(path, mounts) : []),
    ...[path, "--unshare-all", "--unshare-user", "--die-with-parent", "--new-session"],
    ...["--hostname", "sandbox", ...(canDisableUserns ? ["--disable-userns"] : [])],
    ...(harness ? ["--as-pid-1"] : ["--proc", "/proc"]),
    ...[...systemMounts(), "--dev", "/dev", ...["/dev/shm", "/tmp", WORK].flatMap(scratch)],
    ...mounts.flatMap(bind),
    ...["--remount-ro", "/dev", "--remount-ro", "/", "--chdir", WORK],
    // Set inside the user namespace, the process limit counts this sandbox alone.
    ...[...memoryLimit(confinement), `--nproc=${limits.processes}`],
    // Where a folder can't be limited, each file is.
    ...(canSizeFolders ? [] : [`--fsize=${diskBytes}`]),
  ];
}
