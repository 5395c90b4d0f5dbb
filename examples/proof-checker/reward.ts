// Needs Metamath: sudo apt install metamath
// `npm install && npm start` grades completions.jsonl with this reward.
import { fileURLToPath } from "node:url";

export default {
  use: "command",
  workspace: fileURLToPath(new URL("workspace", import.meta.url)),
  protect: ["logic.mm"],
  // The row states the theorem, so the completion can't swap it for an easier one.
  file: "goal.mm",
  template: "$[ logic.mm $]\ngoal $p {{statement}} $=\n{{completion}}\n$.\n",
  // `$` could end the proof and declare an axiom, and `?` is a step left unproved.
  forbid: "[$?]",
  command: "metamath 'set scroll continuous' 'read goal.mm' 'verify proof *' exit",
  // Metamath exits with 0 whatever it finds.
  expect: "^All proofs in the database were verified",
  reject: "^\\?|^Warning",
  timeout: 10,
};
