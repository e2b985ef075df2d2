# A good Coin Game policy in about a minute on two cores.
game: coin
network: {name: offsets, width: 128}
reward: team
rule: {name: ppo, learning_rate: 3e-3, discount: 1, trace: 0.8, epochs: 1}
steps: 4e6
workers: 2
boards: 512
speed_ratio: 4
stale: 0.5
choose: argmax
