// Runs the same agent against the trained model, as `rlvr serve` serves it, on the held-out problems.
import { serve } from "rlvr-ts";
import agent from "./agent.js";
import { heldOut, isRight } from "./problems.js";

const model = `runs/rl-${process.argv[2] ?? 0}`;
const server = await serve({ model, port: 0 });
let right = 0;
for (let start = 0; start < heldOut.length; start += 16) {
  await Promise.all(
    heldOut.slice(start, start + 16).map(async (row) => {
      const reply = await agent({ row, baseURL: server.url, apiKey: "none", model }).catch(() => "");
      if (isRight(reply, row.answer)) right++;
    }),
  );
}
console.log(`${model}, served: ${right} of ${heldOut.length} right`);
await server.close();
