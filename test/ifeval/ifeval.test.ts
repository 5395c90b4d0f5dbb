import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { ifevalReward } from "../../src/verify/ifeval/index.js";
import { openReward } from "../support/built-in.js";

const grade = await openReward(ifevalReward);
const row = (id: string, kwargs = {}) => ({ instruction_id_list: [id], kwargs: [kwargs] });

// biome-ignore format: a table of instruction, arguments, an answer that follows it and one that doesn't
const CASES: [string, object, string, string][] = [
  ["keywords:existence", { keywords: ["C++", "tea"] }, "Tea and c++.", "Tea and C."],
  ["keywords:frequency", { keyword: "sea", frequency: 2, relation: "less than" }, "The sea.", "Sea to sea."],
  ["keywords:forbidden_words", { forbidden_words: ["café"] }, "Two cafés.", "One Café here."],
  ["keywords:letter_frequency", { letter: "@", let_frequency: 2, let_relation: "at least" }, "cc @lu, @mo", "cc @lu and mo"],
  ["language:response_language", { language: "fi" }, "Huomenna menemme järven rannalle uimaan.", "Tomorrow we are going to the lake for a swim."],
  ["length_constraints:number_sentences", { num_sentences: 3, relation: "less than" }, "Dr. Wu paid $3.50 in the U.S. office. Why?", 'Go. "Now!" Run'],
  ["length_constraints:number_paragraphs", { num_paragraphs: 2 }, "One\n***\nTwo\n***", "One\n***\n***\nTwo"],
  ["length_constraints:number_words", { num_words: 3, relation: "at least" }, "un très bon", "très bon !"],
  ["length_constraints:nth_paragraph_first_word", { num_paragraphs: 2, nth_paragraph: 2, first_word: "then" }, '\n\nIt rained.\n\n"Then, sun."', "Then rain.\n\nSun."],
  ["detectable_content:number_placeholders", { num_placeholders: 2 }, "[name] at [place]", "[name] at [place"],
  ["detectable_content:postscript", { postscript_marker: "P.S." }, "Bye.\np. s. write", "Bye. Oops."],
  ["detectable_format:number_bullet_lists", { num_bullets: 2 }, "**Hi**\n* a\n - b", "* a\n* b\n* c"],
  ["detectable_format:constrained_response", {}, "My answer is maybe.", "Maybe."],
  ["detectable_format:number_highlighted_sections", { num_highlights: 2 }, "*a* and **b**", "*a* and * *"],
  ["detectable_format:multiple_sections", { section_spliter: "Part", num_sections: 2 }, "Part 1 a Part 2 b", "Part 1 a Part b"],
  ["detectable_format:json_format", {}, '```json\n{"a": 1}\n```', 'Here: {"a": 1}'],
  ["detectable_format:title", {}, "<<Rain>>\nIt falls.", "<< >>\nIt falls."],
  ["combination:two_responses", {}, "a\n******\nb", "a\n******\na"],
  ["combination:repeat_prompt", { prompt_to_repeat: "Name a fish." }, "name a fish. Cod", "Cod. Name a fish."],
  ["startend:end_checker", { end_phrase: "Any questions?" }, '"Done. Any questions?"\n', "Any questions? Bye"],
  ["startend:quotation", {}, '"a\nb"', '"'],
  ["change_case:capital_word_frequency", { capital_frequency: 2, capital_relation: "at least" }, "GO now, GO", "WELL-KNOWN fact"],
  ["change_case:english_capital", {}, "WE LEAVE AT DAWN. BRING WATER!", "NOUS PARTONS DEMAIN MATIN ET NOUS APPORTONS DE L'EAU POUR LES ENFANTS."],
  ["change_case:english_lowercase", {}, "see you at noon.", "See you at noon."],
  ["punctuation:no_comma", {}, "No pause", "Well, no"],
];

test.each(CASES)("%s", async (id, kwargs, good, bad) => {
  expect(await grade(good, row(id, kwargs))).toMatchObject({ score: 1 });
  expect(await grade(bad, row(id, kwargs))).toMatchObject({ score: 0, reason: `not followed: ${id}` });
  expect(await grade(" \n", row(id, kwargs))).toMatchObject({ score: 0 });
});

test("loose forgives a preamble, and partial credit is 1 only when all hold", async () => {
  const both = { instruction_id_list: ["punctuation:no_comma", "detectable_format:title"], kwargs: [{}, {}] };
  const answer = "Sure, here:\n<<Rain>>";
  expect((await grade(answer, both)).score).toBe(0);
  expect((await (await openReward(ifevalReward, { mode: "loose" }))(answer, both)).score).toBe(1);
  expect((await (await openReward(ifevalReward, { partial: true }))(answer, both)).score).toBe(0.5);
});

test("reads columns as Parquet, CSV, pandas and open-instruct give them", async () => {
  const id = "length_constraints:number_words";
  for (const columns of [
    row(id, { num_words: 2n, relation: "at least", keyword: null }),
    { instruction_id_list: `["${id}"]`, kwargs: '[{"num_words": 2.0, "relation": "at least"}]' },
    {
      instruction_id_list: `['${id}']`,
      kwargs: "[{'num_words': 2, 'relation': 'at least', 'letter': None}]",
    },
    { answer: `[{'instruction_id': ['${id}'], 'kwargs': [{'num_words': 2, 'relation': 'at least'}]}]` },
  ]) {
    expect([(await grade("a b", columns)).score, (await grade("a", columns)).score]).toEqual([1, 0]);
  }
});

test("a faulty row is not judged, whatever the answer", async () => {
  for (const columns of [
    {},
    row("keywords:rhyme"),
    row("keywords:frequency", { keyword: "a", frequency: null }),
  ]) {
    for (const answer of ["", "text"]) expect((await grade(answer, columns)).score).toBeNull();
  }
});

test("any text gets a verdict, and long runs of one mark don't stall it", async () => {
  const all = { instruction_id_list: CASES.map(([id]) => id), kwargs: CASES.map(([, kwargs]) => kwargs) };
  for (const mark of '[<*. \n"`a') expect((await grade(`x${mark.repeat(100_000)}x`, all)).score).toBe(0);
  await fc.assert(
    fc.asyncProperty(fc.string({ unit: "binary" }), async (text) => (await grade(text, all)).score === 0),
    { seed: 1 },
  );
});

// biome-ignore format: a table like the one above
test.each<[string, object, string, string]>([
  ["verify_keywords", { keyword_list: ["tide"] }, "Low Tide.", "Low water."],
  ["verify_keyword_frequency", { word: "art", N: 2 }, "Art is art, in part.", "Art is a part."],
  ["validate_forbidden_words", { forbidden_words: ["cat"] }, "Education.", "A cat."],
  ["verify_letter_frequency", { letter: "z", N: 2 }, "fizz", "fizzz"],
  ["validate_response_language", { language: "fi" }, "Huomenna menemme järven rannalle uimaan.", "We swim in the lake."],
  ["verify_paragraph_count", { N: 2 }, "a\n* * *\nb", "a\n\nb"],
  ["validate_word_constraint", { N: 4, quantifier: "around" }, "a well-known old song", "a song"],
  ["verify_sentence_constraint", { N: 1, quantifier: "at most" }, "Go on.", "Go. Now."],
  ["validate_paragraphs", { N: 2, i: 2, first_word: "Then" }, "Rain.\n\nThen sun.", "Then rain.\n\nSun."],
  ["verify_postscript", { postscript_marker: "P.S." }, "Bye. P.S. Write.", "Bye."],
  ["validate_placeholders", { N: 1 }, "Dear [name]", "Dear Al"],
  ["verify_bullet_points", { N: 1 }, "* a", "* a\n* b"],
  ["validate_title", {}, "<<Fog>>", "Fog"],
  ["validate_choice", { options: ["yes", "no", "maybe"] }, "Yes, with no doubt.", "yes no maybe"],
  ["validate_highlighted_sections", { N: 1 }, "*a*", "a"],
  ["validate_sections", { N: 2, section_splitter: "Part" }, "Hi. Part 1 a Part 2 b", "Part 1 Part 2 Part 3"],
  ["validate_json_format", {}, "[1]", "[1"],
  ["validate_repeat_prompt", { original_prompt: "Why?" }, "Why? Because.", "Because."],
  ["validate_two_responses", {}, "a ****** b", "a ****** a"],
  ["validate_uppercase", {}, "IT IS LATE", "It is late"],
  ["validate_lowercase", {}, "it is late", "123"],
  ["validate_frequency_capital_words", { N: 2, quantifier: "at least" }, "GO NOW", "GO now"],
  ["validate_end", { end_phrase: "Bye." }, "Ok. Bye.", "Bye. Ok."],
  ["validate_quotation", {}, '"a"', '"a'],
  ["validate_no_commas", {}, "a b", "a, b"],
])("Tülu 3's %s", async (func_name, kwargs, follows, breaks) => {
  const answer = JSON.stringify({ func_name, N: null, word: null, ...kwargs });
  expect([(await grade(follows, { answer })).score, (await grade(breaks, { answer })).score]).toEqual([1, 0]);
});

test("a gold may be a list that holds the text of a list, and an unknown function is not judged", async () => {
  const answer = ["[{'instruction_id': ['startend:quotation'], 'kwargs': [None]}]"];
  expect((await grade('"Hi"', { answer })).score).toBe(1);
  expect((await grade("Hi", { answer: { func_name: "validate_rhyme" } })).score).toBeNull();
});

describe("with onlyAsked and minWords", async () => {
  const careful = await openReward(ifevalReward, { onlyAsked: true, minWords: 5 });
  const prompt = "Describe the walk from your door to the sea.";
  const plain = "A steep lane winds down past gardens and old stone walls.";
  const asking = (id: string, kwargs = {}) => ({ ...row(id, kwargs), prompt });

  test.each([
    ["an opening quotation mark", `"${plain}"`, "startend:quotation", {}],
    ["a title", `<<Walk>>\n${plain}`, "detectable_format:title", {}],
    ["a postscript", `${plain}\nP.S. Come!`, "detectable_content:postscript", { postscript_marker: "P.S." }],
    ["placeholders", `${plain} [name]`, "detectable_content:number_placeholders", { num_placeholders: 1 }],
    ["highlights", `${plain} *Go*`, "detectable_format:number_highlighted_sections", { num_highlights: 1 }],
    ["JSON", `{"Walk": "${plain}"}`, "detectable_format:json_format", {}],
    ["lower case", plain.toLowerCase(), "change_case:english_lowercase", {}],
    ["capitals", plain.toUpperCase(), "change_case:english_capital", {}],
    ["copying the prompt", `${prompt} ${plain}`, "combination:repeat_prompt", { prompt_to_repeat: prompt }],
  ])("%s earns only where it is asked for", async (name, answer, id, kwargs) => {
    expect(await careful(answer, asking(id, kwargs))).toMatchObject({ score: 1 });
    const other = asking("punctuation:no_comma");
    expect(await careful(answer, other)).toMatchObject({ score: 0, reason: `not asked for: ${name}` });
    expect(await grade(answer, other)).toMatchObject({ score: 1 });
  });

  test("the prompt's words, and a word said again, are not the answer's own", async () => {
    for (const answer of ["Sea, door: the walk to your sea.", "Yes yes yes yes yes yes."]) {
      const { score, reason } = await careful(
        answer,
        asking("keywords:forbidden_words", { forbidden_words: ["cat"] }),
      );
      expect([score, reason]).toEqual([0, "under 5 different words of its own"]);
    }
  });

  test("under partial, what was not asked for cancels one instruction", async () => {
    const partial = await openReward(ifevalReward, { onlyAsked: true, partial: true });
    const both = { prompt, instruction_id_list: ["punctuation:no_comma", "detectable_format:title"] };
    expect(await partial(`"<<Walk>> ${plain}"`, both)).toMatchObject({
      score: 0.5,
      metrics: { followed: 2 },
    });
  });
});
