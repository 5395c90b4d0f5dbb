// The problems of the projects that `rlvr init` writes.
import { at, range } from "../base/arrays.js";
import { Random } from "../base/random.js";
import type { Row } from "../data/types.js";

const months = range(12).map((month) => new Date(2000, month).toLocaleString("en", { month: "long" }));

export function dateRows(): Row[] {
  const random = new Random("init", "dates");
  // Each month of 40 years comes once, so no date repeats.
  return random.shuffled(range(480)).map((index) => {
    const [year, month, day] = [1995 + Math.floor(index / 12), 1 + (index % 12), random.integer(1, 28)];
    const name = at(months, month - 1);
    const date = random.pick([
      `${day} ${name} ${year}`,
      `${name} ${day}, ${year}`,
      `${day} ${name.slice(0, 3)} ${year}`,
      `day ${day} of ${name} in ${year}`,
    ]);
    const event = random.pick(["We met on", "The lease ends on", "Book it for", "Payment arrived on"]);
    return { prompt: `${event} ${date}.`, year, month, day };
  });
}

/** The answers are those of `findParcel` in templates/agent/agent.ts. */
export function parcelRows(): Row[] {
  const cities = ["Oslo", "Lima", "Cairo", "Tokyo", "Paris", "Delhi", "Rome"];
  const random = new Random("init", "parcels");
  return range(300).map((index) => {
    const id = 100 + 3 * index;
    const prompt = random.pick([`Where is parcel ${id} going?`, `Where will parcel ${id} arrive?`]);
    return { prompt, answer: cities[(id % 5) + 1 + (id % 2)] };
  });
}
