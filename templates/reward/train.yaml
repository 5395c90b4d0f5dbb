# Teaches a small model to write dates in one form. Paths are relative to this file.
model: HuggingFaceTB/SmolLM2-135M-Instruct
data: problems.jsonl # a part is held out, to measure the model before and after
rewards: [./reward.ts]

# RL strengthens what a model sometimes does, so the prompt must get it right now and then.
system: Write the date as YYYY-MM-DD.
examples:
  - { prompt: "It is due on 27 June 2019.", answer: "2019-06-27" }
  - { prompt: "She left on March 4, 2003.", answer: "2003-03-04" }
  - { prompt: "Sent on 15 Oct 1998.", answer: "1998-10-15" }

algorithm: dr-grpo
steps: 20
promptsPerStep: 6
groupSize: 6
maxTokens: 12
learningRate: 2e-4
