const noPenalties = { presence_penalty: 0, frequency_penalty: 0 };

/**
 * Request fields that make a server sample the model's own distribution, by the `owned_by` of its models. These
 * servers cut its tail or punish repeats unless told not to. Others refuse fields that they don't know.
 */
const bySoftware = new Map<unknown, object>([
  ["llamacpp", { top_k: 0, min_p: 0, repeat_penalty: 1 }],
  ["vllm", { top_k: -1, min_p: 0, repetition_penalty: 1, ...noPenalties }],
  ["sglang", { top_k: -1, min_p: 0, repetition_penalty: 1, ...noPenalties }],
  ["ollama", { top_k: 0, min_p: 0, repeat_penalty: 1, ...noPenalties }],
]);

export function plainSampling(software: unknown): object {
  return { top_p: 1, ...bySoftware.get(software) };
}

export const ollamaWarning =
  "Ollama's OpenAI API may ignore top_k and repeat_penalty in a request, and by default it samples with top_k 40 and " +
  "punishes repeats. To measure the model itself, put PARAMETER top_k 0 and PARAMETER repeat_penalty 1 in its Modelfile.";
