# Tülu 3's instruction-following RLVR at laptop size. No prompt or wording of IFEval is used.
model: HuggingFaceTB/SmolLM2-135M-Instruct
evalData:
  trained-kinds:
    task: instructions
    level: [1, 2]
    templates: &trained
      [keywords, word-frequency, placeholders, highlights, bullets, paragraphs, json, title, repeat-request, postscript,
       ending, no-commas, lower-case, upper-case, quotes, forbidden-words, word-count, sentence-count]
  # These kinds of constraint are never trained, to show whether the gain reaches new ones.
  new-kinds: { task: instructions, templates: [capital-words, first-word, letter-count, sections, two-answers] }
evalSize: 54
evalEvery: 0 # The closing table is measured all the same.
maxTokens: 80
rewards: [{ use: ifeval, onlyAsked: true, minWords: 12 }]

stages:
  # The base almost never writes a title, a postscript or JSON, so RL alone would have no signal for them. The warm
  # start shows it its own answers, edited to comply. Answers written by another would change what it says, too.
  - name: plain
    data: data/requests.jsonl
    rewards: [repetition]
    temperature: 0.4
    sample: { format: best, samples: 1 }
  - name: warm
    algorithm: sft
    data: { task: instructions, file: "stage:plain", level: [1, 2, 3], templates: *trained }
    columns: { completion: solution }
    steps: 330
    promptsPerStep: 8
    learningRate: 7e-4
    optimizer: { schedule: linear, warmupSteps: 10, betas: [0.9, 0.98] }
  - name: rl
    algorithm: dr-grpo
    data: { task: instructions, file: "stage:plain", level: [1, 2], templates: *trained, seed: 1 }
    rewards:
      # onlyAsked and minWords leave nothing to gain by formatting every answer, or by saying the prompt back.
      - { use: ifeval, partial: true, onlyAsked: true, minWords: 12 }
      - { use: length, max: 200, weight: 0.2 } # For finishing.
    steps: 110
    promptsPerStep: 8
    groupSize: 5
    temperature: 0.8
    learningRate: 1.5e-4
