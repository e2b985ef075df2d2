# ICL as published, with Table 1 of Uwano (2023).
game: coin
network: paper
reward: icl
rule: {name: a3c, learning_rate: 0.0007, discount: 0.99, entropy: 0.01}
steps: 20e6
workers: 16
boards: 256
together: true
