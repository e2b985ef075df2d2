game: {name: mpe2.simple_spread_v4, args: {N: 2, max_cycles: 3}}
network: {name: dense, width: 4}
reward: icl
steps: 200
boards: 32
score_episodes: 5
