# The sweep model, taught traces of three steps in any arrangement, which check some steps and not others. It can
# misread a problem and work soundly, or reach the answer past a false check. process-study.yaml starts from it.
model: recipe:sweep
data: { task: arithmetic, level: 5, limit: 16000 }
columns: { completion: trace }
rewards: [math]

algorithm: sft
steps: 400
promptsPerStep: 32
maxTokens: 96
lora: false
learningRate: 1.2e-3
optimizer: { warmupSteps: 20, betas: [0.9, 0.98], weightDecay: 0.1 }
microBatchTokens: 2048
evalSize: 200
evalEvery: 100
checkpointEvery: 100
