# Three agents cover three landmarks: simple_spread from the mpe2 package.
game: {name: mpe2.simple_spread_v4, args: {N: 3, max_cycles: 25}}
reward: team  # or icl
rule: {name: ppo, learning_rate: 3e-3, discount: 0.9, trace: 0.8, epochs: 4}
steps: 400e3
workers: 2
boards: 32
choose: argmax
score_episodes: 500
