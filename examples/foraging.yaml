# Level-based foraging, from the lbforaging package: two agents must load each food together.
# The team's sum is at most 1, so the mean that `train` and `evaluate` print is at most 0.5.
# The entropy bonus rises over the run. Early on a large one drowns the rare rewards, and later
# two agents that are almost deterministic block each other for good.
game: {name: Foraging-8x8-2p-2f-coop-v3, idle_action: 0}
network: {name: dense, width: 128, per_agent: false}
rule: {name: ppo, optimizer: muon, entropy: 0, final_entropy: 0.12, discount: 0.9}
steps: 400e3
choose: sample
score_episodes: 1000
