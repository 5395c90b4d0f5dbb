import type { z } from "zod";

/** Bad usage or input. The message names the file, row or key, and the fix. The CLI exits with 2. */
export class InputError extends Error {
  override readonly name = "InputError";
}

/** A failure while running that the message fully explains, so no stack is shown. The CLI exits with 3. */
export class RunError extends Error {
  override readonly name = "RunError";
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** The `code` of a system error, such as `ENOENT`. */
export function codeOf(error: unknown): string | undefined {
  const code = (error as { code?: unknown } | null | undefined)?.code;
  return typeof code === "string" ? code : undefined;
}

/** The device could not allocate a tensor. Less work at once may still fit. */
export function isOutOfMemory(error: unknown): boolean {
  return codeOf(error) === "OUT_OF_MEMORY";
}

type Issue = z.core.$ZodIssue;

function describeIssue(issue: Issue, parent: readonly PropertyKey[]): string[] {
  const path = [...parent, ...issue.path];
  if (issue.code === "invalid_union") {
    // The branch that got past the type check is the one that the user meant.
    const meant = issue.errors.find((branch) =>
      branch.some(
        (inner) => inner.path.length > 0 || !["invalid_type", "invalid_value", "custom"].includes(inner.code),
      ),
    );
    if (meant) return meant.flatMap((inner) => describeIssue(inner, path));
  }
  const key = path.map(String).join(".");
  return [key ? `${key}: ${issue.message}` : issue.message];
}

/** Validates `value`, or throws an InputError that names `what` and each faulty key. */
export function parseInput<Schema extends z.ZodType>(
  schema: Schema,
  value: unknown,
  what: string,
): z.output<Schema> {
  const result = schema.safeParse(value);
  if (result.success) return result.data;
  const lines = result.error.issues.flatMap((issue) => describeIssue(issue, []));
  throw new InputError(`${what}: ${lines.join("; ")}`);
}

/** Prefixes whatever is wrong with the input of `work` with `place`, such as `stage warm`. */
export async function within<Result>(place: string, work: () => Promise<Result>): Promise<Result> {
  try {
    return await work();
  } catch (error) {
    throw error instanceof InputError
      ? new InputError(`${place}: ${error.message}`, { cause: error })
      : error;
  }
}

/** YAML can make a value that holds itself, which no walk of it would survive. */
export function refuseCycles<Value>(value: Value, where: string): Value {
  const visit = (inner: unknown, holders: unknown[], path: string[]): void => {
    if (typeof inner !== "object" || inner === null) return;
    if (holders.includes(inner))
      throw new InputError(
        `${where}: ${path.join(".")} is an alias of something that holds it. Write the value out.`,
      );
    for (const [key, item] of Object.entries(inner)) visit(item, [...holders, inner], [...path, key]);
  };
  visit(value, [], []);
  return value;
}
