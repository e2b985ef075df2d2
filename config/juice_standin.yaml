# Q-PICo on the stand-in for the paper's level. It made juice_robot and juice_human.
game: {name: juiced, level: standin}
rule: qpico
steps: 8e5
boards: 256
speed_ratio: 10
score_episodes: 2000
