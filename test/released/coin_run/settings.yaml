game:
  name: coin
  rows: 2
  columns: 3
  walls: []
  coins_per_colour: 1
  moves: 2
network:
  name: dense
  width: 4
  layers: 2
reward:
  name: team
rule:
  name: ppo
  learning_rate: 0.001
  entropy: 0.02
  discount: 0.99
  trace: 0.9
  clip: 0.2
  epochs: 1
  minibatches: 4
steps: 500
seed: 0
workers: 1
boards: 32
speed_ratio: 1.0
together: false
stale: 0.0
shared: true
precision: auto
choose: sample
score_episodes: 20
