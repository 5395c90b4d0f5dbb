const thinkTag = /<(\/?)think(?:ing)?>/gi;

/**
 * Separates what lies in think tags from the rest. A closing tag with no opening one ends reasoning that the
 * chat template began. If the reasoning never ends, there is no response.
 */
export function splitReasoning(completion: string): { reasoning: string; response: string } {
  if (completion.search(thinkTag) < 0) return { reasoning: "", response: completion };
  const thought: string[] = [];
  let said: string[] = [];
  let thinking = false;
  let position = 0;
  const allWasThought = (): void => {
    for (const part of said) thought.push(part);
    said = [];
  };
  for (const tag of completion.matchAll(thinkTag)) {
    (thinking ? thought : said).push(completion.slice(position, tag.index));
    const closes = tag[1] === "/";
    if (closes && !thinking) allWasThought();
    thinking = !closes;
    position = tag.index + tag[0].length;
  }
  if (thinking) allWasThought();
  (thinking ? thought : said).push(completion.slice(position));
  return { reasoning: joined(thought), response: joined(said) };
}

function joined(parts: string[]): string {
  // A first line keeps its indentation when it starts on a line of its own, as the body of a function does.
  const tidy = (part: string): string => {
    const blank = part.slice(0, part.length - part.trimStart().length);
    return part.slice(blank.lastIndexOf("\n") + 1 || blank.length).trimEnd();
  };
  return parts.map(tidy).filter(Boolean).join("\n");
}

const checking = "check|verify|confirm|make sure|test|validate";

const selfCheck = new RegExp(
  [
    String.raw`\b(?:let(?:['’]s| me| us)|I(?:['’]ll| will| should| need to)|we(?:['’]ll| can| should| will)|to) (?:\w+ )?(?:${checking})\b`,
    String.raw`\b(?:(?:double|cross|sanity)[- ]check|re-?(?:check|verif|examin|evaluat|calculat|comput)|reconsider)`,
    String.raw`\b(?:wait[,.!…]|hold on\b|on second thought|I made (?:a mistake|an error)|that(?:['’]s| is) (?:not right|wrong))`,
    String.raw`\b(?:plug|substitut)\w* (?:\S+ ){0,4}back\b`,
    String.raw`(?:^|\n)[#* ]{0,8}(?:check(?:ing)?|verification|verify(?:ing)?)\b`,
    "验证|验算|检查一下|再检查",
  ].join("|"),
  "i",
);

/** Whether a completion says that it goes back over its own work. */
export function checksItsWork(completion: string): boolean {
  return selfCheck.test(completion);
}
