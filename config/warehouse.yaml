# Made models/warehouse.onnx, which finds its way to a given dock. Which dock, each robot learns
# for itself while it runs.
game: {name: warehouse, layout: practice, robots: 8, moves: 70}
network: aisles
reward: own
rule: {name: ppo, learning_rate: 3e-3, discount: 0.97, trace: 0.8, epochs: 1, minibatches: 8, segment: null}
steps: 1.5e6
boards: 256
together: true
stale: 0.5
