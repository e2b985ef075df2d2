# The paper's ablation: juice_standin with a robot that has no belief network.
game: {name: juiced, level: standin}
rule: {name: qpico, belief: false}
steps: 8e5
boards: 256
speed_ratio: 10
score_episodes: 2000
