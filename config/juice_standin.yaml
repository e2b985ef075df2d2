# Q-PICo on the stand-in for the paper's level. It made juice_robot and juice_human.
game: {name: juiced, level: standin}
rule: {name: qpico, waste: 3}  # the fruit is within reach from the start, so guessing tempts
steps: 1e6
boards: 384
speed_ratio: 10
score_episodes: 2000
