# Made models/coin_icl_routes.onnx. The estimator's key is the robot's colour and both robots'
# coins, which it can see. That key almost fixes the team's reward.
game: coin
network: {name: routes, width: 64}
reward: {name: icl, key: colour+gathered+partner_gathered}
rule: {name: ppo, learning_rate: 4e-3, discount: 1, trace: 0.85, epochs: 2, minibatches: 8}
steps: 600e3
boards: 256
speed_ratio: 4
stale: 0.5
choose: argmax
score_episodes: 20000
