# The sweep model, taught to write the same arithmetic as free-form equations in place of traces.
# Name it as `model: recipe:sweep-prose` to study the `steps` reward.
model: recipe:sweep
data: { task: arithmetic, max: 12, templates: [add-subtract, add-product, product-subtract, bracket-multiply] }
columns: { completion: solution }
rewards: [math]

algorithm: sft
steps: 140
promptsPerStep: 32
maxTokens: 40
lora: false
learningRate: 5e-4
optimizer: { warmupSteps: 10, betas: [0.9, 0.98], weightDecay: 0.1 }
microBatchTokens: 2048
evalSize: 100
evalEvery: 140
checkpointEvery: 20
