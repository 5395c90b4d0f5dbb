# Trains a small model behind agent.ts. Paths are relative to this file.
model: HuggingFaceTB/SmolLM2-135M-Instruct
data: problems.jsonl # a part is held out, to measure the model before and after
agent: ./agent.ts
rewards: [./reward.ts]

algorithm: dr-grpo
steps: 16
promptsPerStep: 4
groupSize: 4
maxTokens: 32
maxTurns: 2
maxEpisodeTokens: 640
learningRate: 2e-4
