# Made models/coin_best.onnx. It learns from the team's reward, not by ICL.
game: coin
network: {name: routes, width: 96}
reward: {name: team, key: partner_aware_outcome}
rule: {name: ppo, optimizer: muon, learning_rate: 4e-3, discount: 1, trace: 0.85, epochs: 2, minibatches: 4}
steps: 3e6
boards: 512
speed_ratio: 4
stale: 0.5
choose: argmax
score_episodes: 20000
