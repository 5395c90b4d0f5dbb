// Lists a multiple-choice row's options under its question, with the letters that the `choice` reward gives them.
import { mapValues } from "../base/objects.js";
import { hasList, optionsOf } from "../data/context.js";
import type { Row } from "../data/types.js";
import { listedChoices, plainText } from "../verify/rewards/choice-question.js";
import { fillTemplate } from "./prompt-template.js";

/** Empty if the row has no options, or if `text` lists them already. */
function missingOptions(row: Row, text: string, template?: string): string {
  const options = optionsOf(row, template);
  const choices = options === undefined ? undefined : listedChoices({ prompt: text, choices: options });
  if (!choices) return "";
  const plain = plainText(text);
  if (hasList(text) && [...choices.values()].every((option) => plain.includes(plainText(option)))) return "";
  return [...choices].map(([letter, option]) => `\n${letter}. ${option}`).join("");
}

export function withOptions(row: Row, question: string): string {
  // A row of plain text to train on has no question.
  return typeof question === "string" ? question + missingOptions(row, question) : question;
}

/** The options follow the question wherever the template puts it, or else the whole text. */
export function fillWithOptions(template: string, row: Row, rowName: () => string): string {
  const text = fillTemplate(template, row, rowName);
  const options = missingOptions(row, text, template);
  if (options === "") return text;
  const columns = mapValues(row, (value) => (value && value === row.prompt ? `${value}${options}` : value));
  const filled = fillTemplate(template, columns, rowName);
  return filled === text ? text + options : filled;
}
