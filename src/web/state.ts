import { relative } from "node:path";
import { describeEnding } from "../store/ending.js";
import type { Ending } from "../store/run-records.js";
import type { Entry } from "./protocol.js";

/** What the list says of a job, from whether a process holds it, whether its results are whole, and how it ended. */
export function shownState({
  running,
  finished,
  ending,
}: {
  running: boolean;
  finished: boolean;
  ending: Ending | undefined;
}): Pick<Entry, "state" | "ending"> {
  const broke = !running && (ending?.how === "failed" || (ending?.how === "killed" && !finished));
  if (broke) return { state: "failed", ending: describeEnding(ending) };
  if (finished) return { state: "finished" };
  return running ? { state: "running" } : { state: "stopped", ending: ending && describeEnding(ending) };
}

/** These hold text for the model, which may begin with a slash, as /no_think does. */
const promptKeys = ["system", "promptTemplate", "prompt", "answer", "stop"];

/** A run's config and model with no absolute path in them, since a page may be passed on. */
export function forSharing<Value>(value: Value): Value {
  return JSON.parse(JSON.stringify(value), (key, inner: unknown) =>
    typeof inner === "string" &&
    !promptKeys.includes(key) &&
    /^\/[^/\s].*\//.test(inner) &&
    !inner.includes("\n")
      ? relative(".", inner)
      : inner,
  );
}
