import { execFileSync } from "node:child_process";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { cachePath, packagePath } from "../src/base/paths.js";

/** The Python of a cached virtual environment that holds the pinned peers. Made on first use. Servers have their own. */
export function peerPython(name: "peers" | "openenv" | "mlflow" = "peers"): string {
  const folder = cachePath(name);
  const python = join(folder, "bin/python");
  const stamp = join(folder, "requirements.txt");
  const requirements = packagePath(
    name === "peers" ? "peers/requirements.txt" : `peers/${name}-requirements.txt`,
  );
  const wanted = readFileSync(requirements, "utf8");
  if (!existsSync(stamp) || readFileSync(stamp, "utf8") !== wanted) {
    console.error(`Installing the Python peers into ${folder}`);
    execFileSync("python3", ["-m", "venv", folder], { stdio: ["ignore", 2, 2] });
    execFileSync(python, ["-m", "pip", "install", "--quiet", "-r", requirements], {
      stdio: ["ignore", 2, 2],
    });
    writeFileSync(stamp, wanted);
  }
  return python;
}
