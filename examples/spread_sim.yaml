# Run it once spread.yaml has been trained into runs/spread.
game: {name: mpe2.simple_spread_v4, args: {N: 3, max_cycles: 25}, idle_action: 0}
episodes: 5
tick_hz: 10
robots:
  - {policy: ../runs/spread/policy.onnx, rate_hz: 0}
