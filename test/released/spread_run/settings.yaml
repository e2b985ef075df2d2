game:
  name: mpe2.simple_spread_v4
  args:
    N: 2
    max_cycles: 3
  idle_action: 0
  outcome: null
  reward_baseline: -4.394723
  reward_scale: 0.48865
network:
  name: dense
  width: 4
  layers: 2
reward:
  name: icl
rule:
  name: ppo
  learning_rate: 0.001
  entropy: 0.02
  discount: 0.99
  trace: 0.9
  clip: 0.2
  epochs: 1
  minibatches: 4
steps: 200
seed: 0
workers: 1
boards: 32
speed_ratio: 1.0
together: false
stale: 0.0
shared: true
precision: auto
choose: sample
score_episodes: 5
