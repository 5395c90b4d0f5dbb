import { z } from "zod";
import type { Architecture } from "../architecture.js";

/** A text model's settings, and where its weights are. */
export interface Checkpoint {
  config: Record<string, unknown>;
  /** For error messages. */
  file: string;
  /** The module that holds the embedding and the layers. */
  trunk: string;
  head: string;
}

export type Family = (checkpoint: Checkpoint) => Architecture;

export const size = z.int().positive();
export const positive = z.number().positive();

/** By transformers' names. */
export const activation = z
  .enum(["silu", "swish", "gelu", "gelu_new", "gelu_pytorch_tanh"])
  .transform((name) => {
    if (name === "silu" || name === "swish") return "silu";
    return name === "gelu" ? "gelu" : "gelu-tanh";
  });
