# The paper's ablation: juice_standin with a robot that has no belief network.
game: {name: juiced, level: standin}
rule: {name: qpico, waste: 3, belief: false}
steps: 1e6
boards: 384
speed_ratio: 10
score_episodes: 2000
