import { z } from "zod";
import { endpointShape, samplingServerShape } from "../base/endpoint.js";

export const samplerServerSchema = z.preprocess(
  (value) => (typeof value === "string" ? { url: value } : value),
  z.strictObject({
    ...samplingServerShape,
    concurrency: endpointShape.concurrency.unwrap().default(64),
    /** How many steps ahead of training the server may sample. */
    staleness: z.int().min(0).max(8).default(1),
    /** The most that its log-probs may differ from the trainer's, on average, under the same weights. */
    maxDrift: z.number().positive().default(0.1),
    /** Where to write adapters. The server must see it under the same path. */
    adapterFolder: z.string().min(1).optional(),
  }),
);
