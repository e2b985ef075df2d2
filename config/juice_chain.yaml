# Q-PICo on the chain level. It made juice_chain_robot and juice_chain_human.
game: {name: juiced, level: chain}
rule: qpico
steps: 1.4e6
boards: 128
speed_ratio: 10
score_episodes: 2000
