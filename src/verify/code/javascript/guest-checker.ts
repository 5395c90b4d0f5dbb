import type { Job } from "../types.js";
import type { Callable } from "./guest-node.js";
import type { Peer } from "./guest-peer.js";

/** What one test came to. */
export interface Tally {
  passed: number;
  failed: number;
  /** The first failure. */
  error?: string;
  /** The test threw, or never finished, so some of its assertions were not reached. */
  aborted: boolean;
  output?: string;
}

/**
 * Gives the checker's runtime its assertions, and a scope in which unknown names are the candidate's.
 * This function's source runs inside QuickJS, so it must use nothing from outside itself.
 */
export function installChecker(peer: Peer, { entry, partial }: Pick<Job, "entry" | "partial">): void {
  let tally: Tally = { passed: 0, failed: 0, aborted: false };
  let thrown: string | undefined;

  function record(failure: unknown, stops = true): void {
    const reason = thrown ?? failure;
    thrown = undefined;
    if (!reason) {
      tally.passed++;
      return;
    }
    tally.failed++;
    tally.error ??= `assertion ${tally.passed + tally.failed} failed${reason === true ? "" : `: ${reason}`}`;
    if (stops && !partial) throw new Error(tally.error);
  }

  const compare = (name: string) => (actual: unknown, expected: unknown) =>
    record(peer.host("compare", name, peer.codec.encode([actual, expected])));
  const raised = (run: Callable): { error: unknown } | undefined => {
    try {
      run();
      return undefined;
    } catch (error) {
      return { error };
    }
  };
  const fits = (error: unknown, wanted: unknown): boolean => {
    if (wanted instanceof RegExp) return wanted.test(String(error));
    if (typeof wanted === "function")
      return wanted.prototype ? error instanceof wanted : wanted(error) === true;
    return (
      typeof wanted !== "object" ||
      Object.entries(wanted ?? {}).every(([key, item]) => Object(error)[key] === item)
    );
  };
  const recordThrow = (result: { error: unknown } | undefined, wanted: unknown): void =>
    record(!(result && fits(result.error, wanted)) && "the expected error was not thrown");
  const makeAssert = (strict: boolean): object => {
    const names = ["equal", "notEqual", "deepEqual", "notDeepEqual"].flatMap((name) => {
      const strictName = name.replace(/^equal/, "strictEqual").replace(/(not|eep)Equal/, "$1StrictEqual");
      return [
        [name, compare(strict ? strictName : name)],
        [strictName, compare(strictName)],
      ];
    });
    const ok = (value: unknown): void => record(!value);
    return Object.assign(ok, Object.fromEntries(names), {
      ok,
      match: compare("match"),
      fail: () => record(true),
      throws: (run: Callable, wanted: unknown) => recordThrow(raised(run), wanted),
      doesNotThrow: (run: Callable) => record(raised(run) !== undefined),
      rejects: async (run: Promise<unknown> | (() => Promise<unknown>), wanted: unknown) => {
        const result = (typeof run === "function" ? run() : run).then(
          () => undefined,
          (error) => ({ error }),
        );
        recordThrow(await result, wanted);
      },
    });
  };
  const strict = makeAssert(true);
  const assert = Object.assign(makeAssert(false), { strict });
  const matchers = { toBe: "strictEqual", toEqual: "deepStrictEqual", toStrictEqual: "deepStrictEqual" };
  const expect = (actual: unknown): object =>
    Object.fromEntries(
      Object.entries(matchers).map(([name, how]) => [
        name,
        (expected: unknown) => compare(how)(actual, expected),
      ]),
    );

  let pending = 0;
  const abort = (error: unknown): void => {
    tally.error ??= thrown ?? String(error);
    tally.aborted = true;
  };
  /** Runs a test, which may be asynchronous. */
  const track = async (run: Callable): Promise<void> => {
    pending++;
    try {
      await run();
    } catch (error) {
      abort(error);
    }
    pending--;
  };
  const test = (_title: string, run: Callable): Promise<void> => track(run);
  const blocks = { test, it: test, describe: test };
  Object.assign(peer.node.modules, { assert, "assert/strict": strict, test: Object.assign(test, blocks) });
  Object.assign(globalThis, { assert, expect, ...blocks });
  Object.assign(console, { assert: (value: unknown) => record(!value, false) });

  const scope = new Proxy(
    {},
    {
      has: (_, name) => typeof name === "string" && (name === entry || !(name in globalThis)),
      get: (_, name) => (typeof name === "string" ? peer.ask("lookup", name) : undefined),
      // A sloppy test that assigns to an undeclared name gets a global, as it would in Node.
      set: (_, name, value) => Reflect.set(globalThis, name, value),
    },
  );
  const asJson = (_key: string, value: unknown): unknown => {
    if (typeof value === "bigint")
      return Number.isSafeInteger(Number(value)) ? Number(value) : { $int: String(value) };
    if (typeof value === "function" || (typeof value === "number" && !Number.isFinite(value)))
      throw new TypeError("the result is not plain data");
    return value instanceof Set ? [...value] : value instanceof Map ? Object.fromEntries(value) : value;
  };

  Object.assign(peer.handlers, {
    start(source: string, isCall: boolean): void {
      tally = { passed: 0, failed: 0, aborted: false };
      thrown = undefined;
      pending = 0;
      // For partial credit a throw fails one assertion, unless the test may be expecting it.
      const carryOn = partial && !isCall && !/catch|throws|rejects/i.test(source);
      const keep = (error: unknown): void => {
        thrown ??= String(error);
      };
      peer.onThrow = carryOn ? keep : undefined;
      void track(async () => {
        const value = await new Function("$scope", `with ($scope) return (async () => {${source}\n})()`)(
          scope,
        );
        if (isCall) tally.output = JSON.stringify(value, asJson) ?? "null";
      });
    },
    finish(): Tally {
      if (pending > 0 || thrown) abort("the test never finished");
      return tally;
    },
  });
}
