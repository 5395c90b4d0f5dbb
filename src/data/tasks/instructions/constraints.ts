// The constraints of the `instructions` task. Each one words itself, and edits a plain answer until it complies.
import { at, range } from "../../../base/arrays.js";
import type { Random } from "../../../base/random.js";
import { lowerWords } from "../../words.js";
import { keywords } from "./writings.js";

export interface Draft {
  /** What is asked, as the prompt has it. */
  request: string;
  /** The answer so far: its sentences, or one text once they have been laid out. */
  parts: string[];
}

interface Applied {
  parts: string[];
  /** Ways to ask for it. */
  wordings: string[];
  kwargs?: Record<string, unknown>;
}

export interface Constraint {
  /** The `ifeval` reward's name for the check. */
  id: string;
  /** What it settles about an answer. Two constraints that settle the same thing are never asked together. */
  settles: string[];
  apply(random: Random, draft: Draft): Applied;
}

const whole = (parts: string[]): string => parts.join(" ");
const some = <T>(random: Random, items: readonly T[], count: number): T[] =>
  random.shuffled(items).slice(0, count);
const spelled = (random: Random, count: number): string =>
  random.pick([String(count), ["zero", "one", "two", "three", "four", "five"][count] ?? String(count)]);

function listed(random: Random, words: string[]): string {
  const quote = random.pick(['"', '"', "'", ""]);
  return words.map((word) => quote + word + quote).join(random.pick([", ", " and ", ", "]));
}

/** Divides sentences into `count` runs, none empty. */
function runsOf(parts: string[], count: number): string[] {
  const edge = (run: number): number => Math.round((run * parts.length) / count);
  return range(count).map((run) => whole(parts.slice(edge(run), edge(run + 1))));
}

/** Changes the longest word of each of the first `count` sentences. */
function marked(parts: string[], count: number, mark: (word: string) => string): string[] {
  return parts.map((sentence, place) => {
    const longest = at(
      (sentence.match(/[a-z]+/gi) ?? []).toSorted((a, b) => b.length - a.length),
      0,
    );
    return place < count ? sentence.replace(longest, mark) : sentence;
  });
}

/** Puts `added` after the first sentence. */
const withSentences = (parts: string[], added: string[]): string[] => parts.toSpliced(1, 0, ...added);

const mentions = [
  "It makes me think of #.",
  "There is # in that.",
  "Keep # in mind.",
  "Much depends on #.",
  "Call it #.",
];
const blanks = [
  "name",
  "date",
  "address",
  "city",
  "phone number",
  "company",
  "email",
  "time",
  "website",
  "topic",
];
const blankLines = ["Ask for #.", "Please note #.", "See # for more.", "This is for #.", "Remember #."];
const afterthoughts = [
  "Write back soon.",
  "I hope that this helps.",
  "Thanks for reading.",
  "There is more to come.",
];
const wishes = [
  "Here is to",
  "I wish you",
  "Never forget",
  "Yours in",
  "Now go and find",
  "Three cheers for",
];
const closings = [
  "That is all for now.",
  "Shall I go on?",
  "Thanks for reading!",
  "What do you think?",
  "See you next time.",
  "And so it goes.",
  "Tell me if you want more detail.",
  "Good luck out there!",
  "Does that make sense to you?",
  "The rest is up to you.",
  "Stay curious.",
  "Over and out.",
  "Would you like another one?",
  "Here ends the lesson.",
  "Nothing more needs saying.",
  "I welcome your comments.",
];

/** In the order in which they are applied: to sentences, to the layout, to the ends, and then to the whole text. */
export const constraints: Record<string, Constraint> = {
  keywords: {
    id: "keywords:existence",
    settles: [],
    apply(random, { parts }) {
      const own = [...new Set(lowerWords(whole(parts)).filter((word) => word.length > 5))];
      const isOwn = own.length >= 3 && random.uniform() < 0.4;
      const words = some(random, isOwn ? own : keywords, random.integer(1, 3));
      const list = listed(random, words);
      return {
        parts: isOwn
          ? parts
          : withSentences(parts, [random.pick(mentions).replace("#", words.join(" and "))]),
        kwargs: { keywords: words },
        wordings: [
          `Work in ${list} somewhere.`,
          `Include these keywords: ${list}.`,
          `Be sure to mention ${list}.`,
          `The text has to contain the words ${list}.`,
          `I want to see the keywords ${list} used.`,
        ],
      };
    },
  },
  "word-frequency": {
    id: "keywords:frequency",
    settles: [],
    apply(random, { parts }) {
      const [keyword, frequency] = [random.pick(keywords), random.integer(2, 4)];
      const [word, times] = [listed(random, [keyword]), `${spelled(random, frequency)} times`];
      const added = some(random, mentions, frequency).map((line) => line.replace("#", keyword));
      return {
        parts: withSentences(parts, added),
        kwargs: { keyword, frequency, relation: "at least" },
        wordings: [
          `Say ${word} at least ${times}.`,
          `The word ${word} has to appear ${times} or more.`,
          `Use the word ${word} no fewer than ${times}.`,
          `I want ${word} to come up at least ${times}.`,
        ],
      };
    },
  },
  placeholders: {
    id: "detectable_content:number_placeholders",
    settles: [],
    apply(random, { parts }) {
      const count = random.integer(1, 8);
      const gaps = some(random, blanks, count + 1).map((blank) => `[${blank}]`);
      const [number, example] = [spelled(random, count), `[${random.pick(blanks)}]`];
      const lines = random.shuffled(blankLines);
      const added = runsOf(gaps, Math.min(3, count)).map((run, place) =>
        at(lines, place).replace("#", run.replaceAll("] [", "] and [")),
      );
      return {
        parts: withSentences(parts, added),
        kwargs: { num_placeholders: count },
        wordings: [
          `Leave ${number} or more placeholders in square brackets, like ${example}.`,
          `I need at least ${number} placeholders to fill in later, such as ${example}.`,
          `Put in at least ${number} gaps for me to complete, each inside square brackets.`,
          `It should have no fewer than ${number} bracketed placeholders (for instance ${example}).`,
          `Your response must hold at least ${number} placeholders, written in square brackets.`,
        ],
      };
    },
  },
  highlights: {
    id: "detectable_format:number_highlighted_sections",
    settles: ["marks"],
    apply(random, { parts }) {
      const count = random.integer(1, parts.length);
      const number = spelled(random, count);
      return {
        parts: marked(parts, parts.length, (word) => `*${word}*`),
        kwargs: { num_highlights: count },
        wordings: [
          `Highlight ${number} or more parts using markdown, *like this*.`,
          `Put asterisks around at least ${number} phrases, as in *key point*.`,
          `Use markdown to stress at least ${number} sections (for example *an important bit*).`,
          `I want ${number} or more pieces of text in italics, marked by *.`,
          `At least ${number} words should be highlighted in markdown style.`,
          `The response must have ${number} or more highlighted bits, in this way: *some text*.`,
        ],
      };
    },
  },
  "capital-words": {
    id: "change_case:capital_word_frequency",
    settles: ["case", "marks", "title"],
    apply(random, { parts }) {
      const count = random.integer(2, parts.length);
      return {
        parts: marked(parts, count, (word) => word.toUpperCase()),
        kwargs: { capital_frequency: count, capital_relation: "at least" },
        wordings: [
          `Shout at least ${count} of the words by writing them in capitals.`,
          `For emphasis, ${count} or more words should be fully capitalised.`,
        ],
      };
    },
  },
  bullets: {
    id: "detectable_format:number_bullet_lists",
    settles: ["layout", "start", "marks"],
    apply(random, { parts }) {
      const count = random.integer(2, Math.min(6, parts.length));
      const number = spelled(random, count);
      return {
        parts: [
          runsOf(parts, count)
            .map((run) => `* ${run}`)
            .join("\n"),
        ],
        kwargs: { num_bullets: count },
        wordings: [
          `Set it out as exactly ${number} bullet points.`,
          `Give me a markdown list of ${number} bullets, no more and no less.`,
          `I want precisely ${number} bullet points, laid out so:\n* First thing\n* Next thing`,
          `Use exactly ${number} bullets, each on a line that begins with "* ".`,
        ],
      };
    },
  },
  paragraphs: {
    id: "length_constraints:number_paragraphs",
    settles: ["layout", "marks"],
    apply(random, { parts }) {
      const count = random.integer(2, Math.min(5, parts.length));
      const number = spelled(random, count);
      return {
        parts: [runsOf(parts, count).join("\n***\n")],
        kwargs: { num_paragraphs: count },
        wordings: [
          `Make it ${number} paragraphs, with *** between them.`,
          `Split it into exactly ${number} parts, and use *** as the divider.`,
          `I need ${number} paragraphs, separated by a markdown rule (***).`,
          `Three asterisks, ***, should separate its ${number} sections.`,
        ],
      };
    },
  },
  sections: {
    id: "detectable_format:multiple_sections",
    settles: ["layout", "case"],
    apply(random, { parts }) {
      const count = random.integer(2, Math.min(4, parts.length));
      const heading = random.pick(["Section", "Part", "Chapter", "STEP", "Scene", "Act"]);
      return {
        parts: [
          runsOf(parts, count)
            .map((run, place) => `${heading} ${place + 1}\n${run}`)
            .join("\n\n"),
        ],
        kwargs: { section_spliter: heading, num_sections: count },
        wordings: [
          `Divide it into ${count} sections, headed ${heading} 1, ${heading} 2 and so on.`,
          `It needs ${count} parts. Begin each with "${heading}" and its number.`,
        ],
      };
    },
  },
  "first-word": {
    id: "length_constraints:nth_paragraph_first_word",
    settles: ["layout", "start", "end", "title"],
    apply(random, { parts }) {
      const count = random.integer(2, Math.min(3, parts.length));
      const nth = random.integer(1, count);
      const word = random.pick(["Indeed", "Meanwhile", "Honestly", "Today", "Naturally", "Besides"]);
      const runs = runsOf(parts, count);
      const opened = at(runs, nth - 1).replace(/^(?!I )./, (letter) => letter.toLowerCase());
      return {
        parts: [runs.with(nth - 1, `${word} ${opened}`).join("\n\n")],
        kwargs: { num_paragraphs: count, nth_paragraph: nth, first_word: word },
        wordings: [
          `Write ${count} paragraphs with blank lines between them, and open number ${nth} with "${word}".`,
          `Of its ${count} paragraphs, which blank lines divide, paragraph ${nth} has "${word}" as its first word.`,
        ],
      };
    },
  },
  "two-answers": {
    id: "combination:two_responses",
    settles: ["layout", "marks"],
    apply: (_, { parts }) => ({
      parts: [runsOf(parts, 2).join("\n******\n")],
      wordings: [
        "Offer two versions, with ****** between them.",
        "I want a pair of different answers, divided by a line of six asterisks (******).",
        "Answer twice, in different ways, and put ****** in the middle.",
      ],
    }),
  },
  json: {
    id: "detectable_format:json_format",
    settles: ["layout", "start", "end", "title", "marks"],
    apply: (random, { parts }) => ({
      parts: [`{"${random.pick(["answer", "text", "reply"])}": "${whole(parts)}"}`],
      wordings: [
        "Reply with valid JSON and nothing else.",
        "The whole output has to parse as JSON.",
        "Wrap everything in one JSON object. A markdown code fence is fine.",
        "Use JSON format for all of it.",
        "The response must be JSON from start to end.",
      ],
    }),
  },
  title: {
    id: "detectable_format:title",
    settles: ["title"],
    apply(random, { request, parts }) {
      const subject = lowerWords(request)
        .filter((word) => word.length > 3)
        .slice(-2);
      const title = subject.join(" ").replace(/\b[a-z]/g, (letter) => letter.toUpperCase());
      const example = random.pick(["my title", "A New Day", "name of the piece", "heading"]);
      return {
        parts: [`<<${title}>>\n\n${whole(parts)}`],
        wordings: [
          `Give it a title inside double angle brackets, like <<${example}>>.`,
          `It needs a title, written as <<${example}>>.`,
          "Head it with a title between << and >>.",
          "Add a title, and enclose that in doubled angular brackets.",
          `Your response must have a title, wrapped like this: <<${example}>>.`,
        ],
      };
    },
  },
  "repeat-request": {
    id: "combination:repeat_prompt",
    settles: ["start", "case", "commas"],
    apply: (_, { request, parts }) => ({
      parts: [`${request}\n\n${whole(parts)}`],
      kwargs: { prompt_to_repeat: request },
      wordings: [
        "Begin by repeating my request exactly, and answer it after that.",
        "Before you reply, repeat the request just as I worded it. Put nothing ahead of it.",
        "Copy out what I asked, unchanged, and only then respond.",
        "First repeat my request verbatim (leave this sentence out), then answer.",
      ],
    }),
  },
  postscript: {
    id: "detectable_content:postscript",
    settles: ["end"],
    apply(random, { parts }) {
      const marker = random.pick(["P.S.", "P.S.", "P.P.S", "N.B."]);
      return {
        parts: [`${whole(parts)}\n\n${marker} ${random.pick(afterthoughts)}`],
        kwargs: { postscript_marker: marker },
        wordings: [
          `Finish off with a postscript marked ${marker}`,
          `Below the text, add a note that opens with "${marker}"`,
          `Don't forget a postscript at the end, beginning ${marker}`,
          `Include a ${marker} line after the main part.`,
          `The response must have a postscript. Label it ${marker}`,
        ],
      };
    },
  },
  ending: {
    id: "startend:end_checker",
    settles: ["end"],
    apply(random, { parts }) {
      const [first, second] = some(random, keywords, 2);
      const phrase = random.pick([random.pick(closings), `${random.pick(wishes)} ${first} and ${second}.`]);
      const shown = random.pick([`"${phrase}"`, phrase]);
      return {
        parts: [`${whole(parts)} ${phrase}`],
        kwargs: { end_phrase: phrase },
        wordings: [
          `Close with exactly these words: ${shown}`,
          `The very last sentence has to be ${shown}`,
          `End on the phrase "${phrase}" and add nothing after it.`,
          `Finish with "${phrase}" as your exact final phrase.`,
          `Your response must end with this phrase, with no words after it: ${shown}`,
        ],
      };
    },
  },
  "no-commas": {
    id: "punctuation:no_comma",
    settles: ["commas"],
    apply: (_, { parts }) => ({
      parts: [whole(parts).replaceAll(",", "")],
      wordings: [
        "Leave out all commas.",
        "Commas are forbidden.",
        "Do it without a single comma.",
        "Avoid commas entirely.",
        "You may not use commas anywhere.",
        "Do not put commas into the text.",
        "Your answer should not have a comma in it.",
        "No commas, please.",
        "Refrain from commas in what you write.",
      ],
    }),
  },
  "lower-case": {
    id: "change_case:english_lowercase",
    settles: ["case"],
    apply: (_, { parts }) => ({
      parts: [whole(parts).toLowerCase()],
      wordings: [
        "Keep every letter lowercase.",
        "Write in English with lowercase letters only, and no capitals.",
        "Don't capitalize anything.",
        "Use lower case throughout. Not one capital letter, please.",
        "The whole thing should be all lowercase.",
        "The response must stick to lowercase letters throughout.",
        "Answer in English, all in lowercase. Capital letters are not allowed.",
        "No capital letters anywhere in your reply.",
      ],
    }),
  },
  "upper-case": {
    id: "change_case:english_capital",
    settles: ["case"],
    apply: (_, { parts }) => ({
      parts: [whole(parts).toUpperCase()],
      wordings: [
        "Write it all in capital letters.",
        "USE ALL CAPS.",
        "Every letter has to be uppercase, and the language English.",
        "Capital letters only, with nothing in lowercase.",
        "Capitalize every single letter.",
        "The response must stick to capital letters throughout.",
        "Answer in English, all in capitals. Lowercase letters are not allowed.",
        "Make sure that the entire reply is uppercase.",
      ],
    }),
  },
  quotes: {
    id: "startend:quotation",
    settles: ["start"],
    apply: (_, { parts }) => ({
      parts: [`"${whole(parts)}"`],
      wordings: [
        "Put the whole thing inside double quotes.",
        "Double quotation marks should surround everything you write.",
        'Open and close your reply with a double quote (").',
        "Wrap all of it in quotation marks.",
        "Everything belongs between double quotation marks, from start to end.",
        "I want double quotes around the answer.",
      ],
    }),
  },
  // The rest change nothing. They ask for what the finished answer happens to do.
  "forbidden-words": {
    id: "keywords:forbidden_words",
    settles: [],
    apply(random, { request, parts }) {
      const used = new Set(lowerWords(whole(parts)));
      const tempting = lowerWords(request)
        .slice(3)
        .filter((word) => word.length > 3);
      const unused = [...new Set([...tempting, ...some(random, keywords, 12)])].filter(
        (word) => !used.has(word),
      );
      const words = unused.slice(0, random.integer(1, 3));
      const list = listed(random, words);
      return {
        parts,
        kwargs: { forbidden_words: words },
        wordings: [
          `Never say ${list}.`,
          `These words are banned: ${list}.`,
          `Manage without the words ${list}.`,
          `Do not mention ${list} at any point.`,
          `Avoid these keywords: ${list}.`,
        ],
      };
    },
  },
  "letter-count": {
    id: "keywords:letter_frequency",
    settles: [],
    apply(random, { parts }) {
      const letter = random.pick([..."bcdfglmpuw"]);
      const limit = whole(parts).toLowerCase().split(letter).length + random.integer(0, 2);
      return {
        parts,
        kwargs: { letter, let_frequency: limit, let_relation: "less than" },
        wordings: [
          `Use the letter ${letter} fewer than ${limit} times.`,
          `Keep the number of "${letter}" letters below ${limit}.`,
        ],
      };
    },
  },
  "word-count": {
    id: "length_constraints:number_words",
    settles: ["length"],
    apply(random, { parts }) {
      const tens = Math.floor(lowerWords(whole(parts)).length / 10);
      const isCap = random.uniform() < 0.5;
      const limit = 10 * (isCap ? tens + random.integer(1, 3) : tens);
      return {
        parts,
        kwargs: { num_words: limit, relation: isCap ? "less than" : "at least" },
        wordings: isCap
          ? [
              `Stay under ${limit} words.`,
              `Use fewer than ${limit} words.`,
              `Keep it to less than ${limit} words.`,
            ]
          : [`Use ${limit} words or more.`, `It should run to at least ${limit} words.`],
      };
    },
  },
  "sentence-count": {
    id: "length_constraints:number_sentences",
    settles: ["length", "end", "layout"],
    apply(random, { parts }) {
      const found = whole(parts).match(/[.?!]"?(?:\s|$)/g)?.length ?? 0;
      const isCap = random.uniform() < 0.5;
      const limit = isCap ? found + random.integer(1, 3) : found - random.integer(0, 1);
      return {
        parts,
        kwargs: { num_sentences: limit, relation: isCap ? "less than" : "at least" },
        wordings: isCap
          ? [`Stop before you reach ${limit} sentences.`, `Use fewer than ${limit} sentences.`]
          : [`Use ${limit} sentences or more.`, `It should run to at least ${limit} sentences.`],
      };
    },
  },
};
