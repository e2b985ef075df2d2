# Q-PICo on the memory level. It made juice_memory_robot and juice_memory_human.
game: {name: juiced, level: memory}
rule: qpico
steps: 9e5
seed: 1
boards: 256
speed_ratio: 10
score_episodes: 2000
