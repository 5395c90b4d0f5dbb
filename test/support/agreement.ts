// Compares the decoder with the values that peers/model_reference.py got from transformers and PEFT.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { Decoder } from "../../src/model/decoder.js";
import { logitsOf as headLogits } from "../../src/model/heads.js";
import { Network } from "../../src/model/network.js";
import { packTree } from "../../src/model/packing.js";
import { Pass } from "../../src/model/pass.js";
import { listTensors, readTensor } from "../../src/model/safetensors.js";
import { unstack } from "../../src/model/weights.js";
import * as ops from "../../src/tensor/ops.js";
import { scope } from "../../src/tensor/tensor.js";
import { toFloats } from "../../src/tensor/transfer.js";
import { largestGap, relativeGap } from "./engine.js";

export function loadReference(folder) {
  const json = JSON.parse(readFileSync(join(folder, "reference.json"), "utf8"));
  const stored = listTensors(join(folder, "reference.safetensors"));
  return {
    ...json,
    adapter: join(folder, "adapter"),
    names: [...stored.keys()],
    sequences: json.completions.map((completion, index) => ({
      prompt: json.prompts?.[index] ?? json.prompt,
      completion,
    })),
    read: (name) => scope(() => toFloats(readTensor(stored.get(name)))),
  };
}

export function withNetwork(spec, backend, body) {
  const network = new Network(spec, backend);
  try {
    return body(network);
  } finally {
    network.free();
  }
}

/** The logits of the last `count` positions. */
export function logitsOf(network, ids, count = 1) {
  const { weights } = network;
  return scope(() => {
    const packed = packTree([ids]);
    const hidden = network.trunk(new Decoder(weights, packed), packed.rows[0].slice(-count));
    return toFloats(headLogits(weights, hidden));
  });
}

/** Runs forward and backward, and returns the outputs. Gradients add up in the network. */
export function runPass(network, sequences, coefficients, options = {}) {
  const pass = new Pass(network, sequences, { read: "tokens", grad: true, ...options });
  try {
    pass.backward(coefficients);
    return pass.outputs;
  } finally {
    pass.free();
  }
}

export function takeGradients(network, wanted = (_name) => true) {
  return scope(() => {
    // An expert that no token chose has no gradient.
    const gradientOf = (tensor) => tensor.grad ?? ops.zeros(tensor.shape, "f32");
    const named = network.parameters.flatMap((parameter) => unstack(parameter, gradientOf(parameter.tensor)));
    for (const { tensor } of network.parameters) tensor.clearGrad();
    return new Map(named.filter(([name]) => wanted(name)).map(([name, tensor]) => [name, toFloats(tensor)]));
  });
}

export function expectLogits(folder, reference, backend) {
  const ids = [...reference.prompt, ...reference.completions[0]];
  const logits = withNetwork({ folder }, backend, (network) => logitsOf(network, ids, 4));
  expect(largestGap(logits, reference.read("logits"))).toBeLessThan(1e-3);
}

/** `kind` is `full` or `lora`. */
export function expectGradients(folder, reference, backend, kind, options = {}) {
  const lora = kind === "lora" && { rank: 4, alpha: 8 };
  const spec = { folder, adapter: lora ? reference.adapter : undefined, train: { lora, seed: 0 } };
  withNetwork(spec, backend, (network) => {
    const coefficients = reference.coefficients.map((values) => ({ logp: Float64Array.from(values) }));
    const outputs = runPass(network, reference.sequences, coefficients, {
      temperature: reference.temperature,
      ...options,
    });
    outputs.forEach(({ logp, entropy }, index) => {
      expect(largestGap(logp, reference.read(`${lora ? "lora." : ""}logp.${index}`))).toBeLessThan(1e-3);
      if (!lora) expect(largestGap(entropy, reference.read(`entropy.${index}`))).toBeLessThan(1e-3);
    });
    const names = reference.names.filter((name) => name.startsWith(`${kind}.`) && !name.includes(".logp."));
    const gradients = takeGradients(network, (name) => names.includes(`${kind}.${name}`));
    expect(gradients.size).toBe(names.length);
    expect(gradients.size).toBeGreaterThan(8);
    for (const [name, gradient] of gradients) {
      expect(relativeGap(gradient, reference.read(`${kind}.${name}`)), name).toBeLessThan(1e-3);
    }
  });
}
