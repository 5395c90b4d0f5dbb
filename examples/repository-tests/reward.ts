// `npm install && npm start` grades completions.jsonl with this reward.
import { fileURLToPath } from "node:url";

export default {
  use: "command",
  workspace: fileURLToPath(new URL("workspace", import.meta.url)),
  patch: true,
  protect: ["test"],
  command: "node --test --test-reporter=tap test/duration.mjs",
  // Status 0 alone would also reward code that exits before the tests have run.
  expect: "^# pass 3$",
  timeout: 20,
};
