# Level-based foraging, from the lbforaging package: two agents must load each food together.
# The team's sum is at most 1, so the mean that `train` and `evaluate` print is at most 0.5.
# The entropy bonus is above the default, since two near-deterministic agents block each other.
game: {name: Foraging-8x8-2p-2f-coop-v3, idle_action: 0}
network: {name: dense, width: 128, per_agent: false}
rule: {name: ppo, learning_rate: 3e-3, entropy: 0.05, discount: 0.9}
steps: 800e3
choose: sample
score_episodes: 1000
