export interface Message {
  role: string;
  content: string;
}

/** Text becomes the user's turn if the model has a chat template, and is otherwise used as it is. */
export type Prompt = string | Message[];

/** One problem. Columns other than `prompt` and `answer` reach rewards untouched. */
export interface Row {
  prompt: Prompt;
  answer?: unknown;
  [column: string]: unknown;
}

/** The side of a source that has two: a generated task, or a data set with splits. */
export type Part = "train" | "test";

/** The column that names a row's set. */
export const setColumn = "dataSet";
