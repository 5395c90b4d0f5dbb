import type { SelectionMethod } from "./types.js";

export const methodNames: Record<SelectionMethod, string> = {
  pass: "pass@k",
  verifier: "best by verifier",
  vote: "majority vote",
  orm: "best by ORM",
  prm: "best by PRM",
  "orm-vote": "ORM-weighted vote",
  "prm-vote": "PRM-weighted vote",
};
