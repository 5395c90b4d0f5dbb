import type { Answer, Entry, ItemView } from "./protocol.js";

/** A folder that the dashboard can show. Its methods read the disk anew at each call. */
export interface Item {
  readonly kind: Entry["kind"];
  /** Cheap. While it stays the same, so does what the other methods give. It refuses files that lead outside. */
  stamp(): string;
  describe(): Omit<Entry, "id" | "kind" | "parent" | "stamp">;
  /** What it has to add about a run in `folder`, inside its own. */
  describeInner?(folder: string, inner: Entry): Partial<Entry>;
  /** `idOf` gives the id of another folder, if that is shown. */
  view(idOf: (folder: string) => string | undefined): ItemView;
  /** Its held-out problems as they were answered at a step. Null where one was not. */
  answers?(step: number, set: string): (Answer | null)[];
  /** Adds what its linters find in a completion. */
  linter?(): Linter | undefined;
}

export type Linter = (prompt: Answer["prompt"], completion: string) => Required<Answer>["findings"];
