# Tülu 3's instruction-following RLVR at laptop size. No prompt or wording of IFEval is used.
model: HuggingFaceTB/SmolLM2-135M-Instruct
data: &trained
  task: instructions
  level: [1, 2]
  templates:
    [keywords, word-frequency, placeholders, highlights, bullets, paragraphs, json, title, repeat-request, postscript,
     ending, no-commas, lower-case, upper-case, quotes, forbidden-words, word-count, sentence-count]
evalData:
  trained-kinds: *trained
  # These kinds of constraint are never trained, to show whether the gain reaches new ones.
  new-kinds: { task: instructions, templates: [capital-words, first-word, letter-count, sections, two-answers] }
evalSize: 72
evalEvery: 0 # The closing table is measured all the same.
maxTokens: 96
rewards: [{ use: ifeval, onlyAsked: true, minWords: 12 }]

stages:
  # The base almost never writes a title, a postscript or JSON, so RL alone would have no signal for them.
  - name: warm
    algorithm: sft
    columns: { completion: solution }
    steps: 90
    promptsPerStep: 16
    learningRate: 1e-3
    optimizer: { schedule: cosine, warmupSteps: 5 }
  - name: rl
    algorithm: dr-grpo
    rewards:
      # onlyAsked and minWords leave nothing to gain by formatting every answer, or by saying the prompt back.
      - { use: ifeval, partial: true, onlyAsked: true, minWords: 12 }
      - { use: length, max: 200, weight: 0.2 } # For finishing.
    steps: 30
    promptsPerStep: 8
    groupSize: 6
    learningRate: 1e-4
