/**
 * Request fields that make a server sample the model's own distribution, by the `owned_by` of its models. These
 * servers cut its tail unless told not to. Others refuse fields that they don't know.
 */
const bySoftware = new Map<unknown, object>([
  ["llamacpp", { top_k: 0, min_p: 0, repeat_penalty: 1 }],
  ["vllm", { top_k: -1, min_p: 0, repetition_penalty: 1 }],
]);

export function plainSampling(software: unknown): object {
  return { top_p: 1, ...bySoftware.get(software) };
}
