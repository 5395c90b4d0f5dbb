// Functions that are defined by cases, which may come in any order.

export interface Piecewise {
  /** Such as `f(x)`. Empty if the cases stand alone. */
  name: string;
  cases: { value: string; condition: string }[];
}

const CASES = /^(?:([^=]{1,40})=)?\s*\\begin\{[dr]?cases\}(.*)\\end\{[dr]?cases\}$/s;
const OTHERWISE = /^(?:otherwise|else)$/i;

/** `words` has no `\text`. */
export function piecewiseOf(words: string): Piecewise | undefined {
  const [, name = "", body] = CASES.exec(words) ?? [];
  const rows = body?.split("\\\\").filter((row) => row.trim()) ?? [];
  const cells = rows.map((row) => row.split("&").map((cell) => cell.trim().replace(/ ?[,.;]$/, "")));
  if (cells.length < 2 || cells.some((row) => row.length !== 2)) return undefined;
  const cases = cells.map(([value = "", condition = ""]) => ({
    value,
    condition: condition
      .replace(/^(?:if|when|for) /i, "")
      .replace(/ is /, " ")
      .replace(/^(even|odd) (\w)$/, "$2 $1"),
  }));
  return { name: name.replaceAll(" ", ""), cases };
}

/** `same` compares two pieces of mathematics. Of two cases, the second may be "otherwise" on either side. */
export function samePiecewise(
  gold: Piecewise,
  answer: Piecewise,
  same: (gold: string, answer: string) => boolean,
): boolean {
  if (gold.name && answer.name && gold.name !== answer.name) return false;
  if (gold.cases.length !== answer.cases.length) return false;
  const left = [...answer.cases];
  let inferred = 0;
  return gold.cases.every(({ value, condition }) => {
    const sameValued = left.filter((other) => same(value, other.value));
    const stated = sameValued.find((other) => same(condition, other.condition));
    const mayInfer = !stated && gold.cases.length === 2 && inferred++ === 0;
    const found =
      stated ??
      sameValued.find((other) => mayInfer && [condition, other.condition].some((one) => OTHERWISE.test(one)));
    return found !== undefined && left.splice(left.indexOf(found), 1).length === 1;
  });
}
