/** Prints the result of each case that `names` lists, or of all. */
export async function runCases(cases: Record<string, () => Promise<string>>, names: string[]): Promise<void> {
  for (const name of names.length > 0 ? names : Object.keys(cases)) {
    const measure = cases[name];
    if (!measure) throw new Error(`No case named ${name}. Choose from: ${Object.keys(cases).join(", ")}`);
    console.log(`${name}\n${await measure()}\n`);
  }
}
