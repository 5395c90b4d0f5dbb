# Learned scorers: an outcome model (ORM) and a process model (PRM) that pick among a weak policy's samples. They learn
# only from the verifier's verdicts on that policy's own solutions.
#   rlvr train recipe:scorers --out runs/scorers
#   rlvr eval runs/scorers/1-policy --samples 16 --temperature 0.8 --orm runs/scorers/4-orm --prm runs/scorers/5-prm \
#     --data "task:word-problems?level=2,3&max=9&limit=150&seed=7"
model: HuggingFaceTB/SmolLM2-135M-Instruct
data: { task: word-problems, level: [2, 3], max: 9, limit: 480 }
evalData: { task: word-problems, level: [2, 3], max: 9 }
evalSize: 150
evalEvery: 0 # The closing table is measured all the same.
rewards: [math]
maxTokens: 44
temperature: 0.8

stages:
  # Just enough to write equations line by line. It still takes the wrong step more often than not.
  - name: policy
    algorithm: sft
    columns: { completion: solution }
    steps: 14
    promptsPerStep: 10
    learningRate: 1e-3
  - name: labels
    sample: { format: [sft, orm, prm], samples: 8, continuations: 1 }

  # Both scorers start from a model that has learned to write the right solutions.
  - name: reader
    algorithm: sft
    data: stage:labels/sft
    steps: 36
    promptsPerStep: 16
    learningRate: 1e-3
    optimizer: { schedule: linear }
  # A new scalar head would need many times more labels than these to learn what the model already knows.
  - name: orm
    algorithm: { use: orm, head: false, byProblem: true }
    data: stage:labels/orm
    rewards: []
    steps: 60
    promptsPerStep: 24
    learningRate: 4e-4
    optimizer: { schedule: linear, warmupSteps: 5 }
  - name: prm
    algorithm: { use: prm, head: false, byProblem: true, reduce: product }
    data: stage:labels/prm
    rewards: []
    steps: 60
    promptsPerStep: 24
    learningRate: 4e-4
    optimizer: { schedule: linear, warmupSteps: 5 }
