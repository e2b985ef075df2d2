# The multi-robot warehouse, from the rware package: four robots carry shelves to a counter.
# Rewards are rare and come late, so the discount is longer than the default. Papers report the
# team's sum, which is four times the mean that `train` and `evaluate` print.
game: {name: rware-tiny-4ag-v2, idle_action: 0}
network: {name: dense, width: 128}
reward: own
rule: {name: ppo, learning_rate: 2e-3, entropy: 0.01, discount: 0.99, trace: 0.9, segment: 64}
steps: 4e6
choose: sample
score_episodes: 100
