# Run it once rendezvous.yaml has been trained into runs/rendezvous.
game: {name: "rendezvous:Rendezvous", length: 9}
episodes: 20
robots:
  - {policy: ../runs/rendezvous/policy.onnx, rate_hz: 10}
