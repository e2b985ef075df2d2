# Level-based foraging, from the lbforaging package: two agents must load each food together.
# The team's sum is at most 1, so the mean that `train` and `evaluate` print is at most 0.5.
game: {name: Foraging-8x8-2p-2f-coop-v3, idle_action: 0}
network: {name: dense, per_agent: false}
rule: {name: ppo, discount: 0.9}
steps: 500e3
choose: sample
