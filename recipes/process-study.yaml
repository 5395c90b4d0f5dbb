# The process-reward experiment of Bei et al. (2026), on a 3M-parameter model. docs/results.md has the results.
#   rlvr study recipe:process-study --jobs 2
question: Under GRPO, does the weight γ of a process reward change what is learned?

base:
  model: recipe:sweep-long
  data: { task: arithmetic, level: 5 }
  evalSize: 400
  # Without KL, a group that has no advantage has no gradient at all.
  algorithm: { use: grpo, kl: 0 }
  steps: 25
  promptsPerStep: 16
  groupSize: 4
  maxTokens: 96
  lora: false
  learningRate: 5e-5
  evalEvery: 25
  checkpointEvery: 0

arms:
  # At weight 0 the reward is still scored, so that its diagnostics are logged.
  gamma-0: { rewards: [math, { use: trace, name: process, weight: 0 }] }
  gamma-0.1: { rewards: [math, { use: trace, name: process, weight: 0.1 }] }
  gamma-0.5: { rewards: [math, { use: trace, name: process, weight: 0.5 }] }
  gamma-1: { rewards: [math, { use: trace, name: process, weight: 1 }] }
  unscaled-0.1: { rewards: [math, { use: trace, name: process, weight: 0.1, credit: unscaled }] }
  unscaled-0.5: { rewards: [math, { use: trace, name: process, weight: 0.5, credit: unscaled }] }
  unscaled-1: { rewards: [math, { use: trace, name: process, weight: 1, credit: unscaled }] }
  per-token: { rewards: [math, { use: trace, name: process, weight: 0.5, credit: per-token }] }
  # The paper's bonus: paid for each checked line, whatever the outcome.
  per-token-raw:
    rewards: [math, { use: trace, name: process, weight: 0.5, credit: { mode: per-token, gated: false, centred: false } }]
  shuffled-0.5: { rewards: [math, { use: trace, name: process, weight: 0.5, shuffle: true }] }

seeds: 3
primary: verified-correct
endpoints:
  - accuracy
  - acceptance
  - length
  - groups/no_advantage
  - terms/process/separates
  - terms/process/displacement
  - train/rewards/process/checkable_density
  - train/completions/unsound_right

contrasts:
  - { arm: gamma-0.1 }
  - { arm: gamma-0.5, candidate: true }
  - { arm: gamma-1 }
  - { arm: unscaled-0.1 }
  - { arm: unscaled-0.5 }
  - { arm: unscaled-1 }
  - { arm: per-token }
  - { arm: per-token-raw }
  - { arm: shuffled-0.5 }

predictions:
  - { arm: gamma-0, endpoint: groups/no_advantage, min: 0.35, max: 0.55, because: The paper found 47.8%. }
  - arm: gamma-0.1
    against: gamma-0
    endpoint: groups/no_advantage
    min: -0.25
    max: -0.08
    because: Any weight separates groups whose outcomes agree. The paper's share fell by about 16 points.
  - arm: gamma-1
    against: gamma-0.1
    endpoint: groups/no_advantage
    min: -0.03
    max: 0.03
    because: A tenfold weight separates no further group.
  - { arm: gamma-0, endpoint: terms/process/separates, min: 0.1, max: 0.26, because: The paper found 18.0%. }
  - arm: gamma-0.1
    endpoint: terms/process/displacement
    min: 0.003
    max: 0.06
    because: The paper's medians lie in this band.
  - { arm: gamma-1, endpoint: terms/process/displacement, min: 0.003, max: 0.06, because: So do those at 1. }
  - arm: unscaled-1
    against: unscaled-0.1
    endpoint: terms/process/displacement
    min: 0.1
    because: Without the divisor, the weight is a dial.
  - { arm: gamma-1, against: gamma-0.1, min: -0.02, max: 0.02, because: The weight cancels. }
  - { arm: gamma-0.5, against: gamma-0, min: -0.02, max: 0.02, because: The paper's gain did not replicate. }
  - { arm: gamma-0.5, against: shuffled-0.5, min: -0.02, max: 0.02, because: Its shuffle matched it there. }
  - { arm: per-token, against: gamma-0, min: -0.02, max: 0.02, because: Gating and centring make it harmless. }
  - arm: per-token-raw
    against: gamma-0
    endpoint: accuracy
    max: -0.02
    because: It cost the paper 7.5 points.
  - arm: per-token-raw
    against: gamma-0
    endpoint: train/rewards/process/checkable_density
    min: 0.01
    because: There it raised the density of checkable lines.
  - { arm: per-token-raw, against: gamma-0, endpoint: length, min: -1, max: 1, because: But not the length. }
