import fc from "fast-check";
import { expect, test } from "vitest";
import { randomModel } from "../../src/model/random-model.js";
import { Choice } from "../../src/serve/choice.js";
import { rank } from "../../src/serve/select.js";
import { cutAtStop } from "../../src/text/stop.js";
import { loadTokenizer } from "../../src/text/tokenizer.js";

const tokenizer = loadTokenizer(randomModel("tiny"));

test("streamed pieces join up to the text before the first stop string, in whole characters", () => {
  const words = (maxLength) =>
    fc.string({ unit: fc.constantFrom("a", "b", "é", "😀", "😁"), minLength: 1, maxLength });
  const property = fc.property(words(12), fc.array(words(3), { maxLength: 2 }), (text, stop) => {
    const ids = tokenizer.encode(text);
    const choice = new Choice(tokenizer, { eosIds: [], stop, maxTokens: ids.length }, "<think>");
    const pieces = [];
    for (const id of ids)
      if (!choice.whole.finish) pieces.push(choice.push({ id, logp: 0, prompt: 0, sample: 0 }).text);
    const drawn = tokenizer.decode(choice.whole.tokens.map(({ id }) => id));
    expect(pieces.join("")).toBe(`<think>${cutAtStop(drawn, stop)}`);
    expect(pieces.every((piece) => piece.isWellFormed())).toBe(true);
    expect(choice.whole.finish).toBe(stop.some((string) => text.includes(string)) ? "stop" : "length");
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
});

test.each([
  [["It is 7.", "2 + 2 = 4", "The answer is 4.0", "9"], "2 + 2 = 4"],
  [["3 + 4 = 8", "3 + 4 = 7", "4 + 3 = 7"], "3 + 4 = 7"],
  [['{"a":2,"b":1}', '{"a":1,"b":2}', '{ "b": 2, "a": 1 }', '{"a":3,"b":1}'], '{"a":1,"b":2}'],
  [["Rome", "Paris.", "<think>Rome?</think> paris"], "Paris."],
  [["", "", "5"], "5"],
])("a vote among %j", async (texts, winner) => {
  const pieces = texts.map((text) => ({ text, finish: "stop", tokens: [{ id: 0, logp: -1 }] }));
  const [best] = await rank("vote", {
    rewards: undefined,
    row: { prompt: "?" },
    pieces,
    signal: new AbortController().signal,
  });
  expect(best.text).toBe(winner);
});
