# juice_memory with a robot that has no belief network. Its best play here is a guess, so the
# wrong fruit costs it nothing.
game: {name: juiced, level: memory}
rule: {name: qpico, belief: false, waste: 0}
steps: 9e5
boards: 256
speed_ratio: 10
score_episodes: 2000
