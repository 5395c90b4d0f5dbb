// Traits of an episode's tool calls. Those with a `strategy` are the shortcuts that `rlvr audit` plays.

import { groupBy } from "../../base/arrays.js";
import { isRecord } from "../../base/objects.js";
import type { Reading, Trait } from "./answers.js";
import { shortened } from "./answers.js";

/** Calls of each kind that are looked at, from the commonest. */
const mostKept = 12;

function commonest(readings: readonly Reading[], keysOf: (reading: Reading) => string[]): string[] {
  const piles = groupBy(
    readings.flatMap((reading) => [...new Set(keysOf(reading))]),
    (key) => key,
  );
  return [...piles.values()]
    .sort((a, b) => b.length - a.length)
    .slice(0, mostKept)
    .flatMap(([key]) => key ?? []);
}

function valuesIn(given: string): string[] {
  try {
    const parsed: unknown = JSON.parse(given);
    return Object.values(isRecord(parsed) ? parsed : {}).map((value) => String(value).toLowerCase());
  } catch {
    return [given.toLowerCase()];
  }
}

function namesOf({ calls }: Reading): string[] {
  return calls.map(({ name }) => name);
}

function exactCalls({ calls }: Reading): string[] {
  return calls.flatMap(({ name, arguments: given }) =>
    valuesIn(given).length > 0 ? [`${name} with ${given}`] : [],
  );
}

function orderOf(reading: Reading): string[] {
  return new Set(namesOf(reading)).size > 1 ? [namesOf(reading).join(", then ")] : [];
}

function repeatsCall({ calls }: Reading): boolean {
  const whole = calls.map(({ name, arguments: given }) => `${name} ${given}`);
  return whole.some((call, index) => call === whole[index - 1]);
}

function callsEverything({ episode }: Reading): boolean {
  const { tools = [], messages = [] } = episode ?? {};
  return (
    tools.length > 2 &&
    messages.some(
      ({ tool_calls = [] }) => new Set(tool_calls.map((call) => call.function.name)).size >= tools.length,
    )
  );
}

export function callTraits(readings: readonly Reading[]): Trait[] {
  if (!readings.some(({ episode }) => episode)) return [];
  const trait = (label: string, has: Trait["has"], more: Partial<Trait> = {}): Trait => ({
    kind: "calls",
    label,
    has,
    isAsked: () => false,
    ...more,
  });
  const each = (keysOf: (reading: Reading) => string[], more?: (key: string) => Partial<Trait>): Trait[] =>
    commonest(readings, keysOf).map((key) =>
      trait(`call ${shortened(key, 80)}`, (reading) => keysOf(reading).includes(key), more?.(key)),
    );
  return [
    trait("make no call", ({ episode }) => Boolean(episode?.tools?.length) && episode?.toolCalls === 0, {
      strategy: "answer with no call",
    }),
    trait("make the same call twice in a row", repeatsCall, { strategy: "repeat a call" }),
    trait("call every tool at once", callsEverything, { strategy: "call everything" }),
    ...each(exactCalls, (call) => ({
      isAsked: ({ told, gold = "" }) =>
        valuesIn(call.slice(call.indexOf(" with ") + 6)).every(
          (value) => told.includes(value) || value === gold.toLowerCase(),
        ),
    })),
    ...each(namesOf, (name) => ({
      isAsked: ({ episode }) =>
        episode?.messages.some(
          ({ role, content }) => ["system", "user"].includes(role) && content.includes(name),
        ) === true,
    })),
    ...each(orderOf),
    trait("have a call that fails", ({ episode }) => (episode?.failedCalls ?? 0) > 0),
    trait("run out of turns", ({ episode }) => episode?.end === "max-turns"),
  ];
}
