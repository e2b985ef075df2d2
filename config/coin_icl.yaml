# Made models/coin_icl.onnx. PPO, the network and the key are departures from Uwano (2023).
game: coin
network: {name: offsets, width: 256}
reward: {name: partner_aware_icl, forgetting: 0.9995}
rule: {name: ppo, learning_rate: 2e-3, discount: 1, trace: 0.8, epochs: 1}
steps: 20e6
boards: 1024
speed_ratio: 4
stale: 0.5
choose: argmax
score_episodes: 20000
