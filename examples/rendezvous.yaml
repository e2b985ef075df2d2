game: {name: "rendezvous:Rendezvous", length: 9}  # found beside this file
reward: icl
rule: {name: ppo, learning_rate: 3e-3}
steps: 60e3
choose: argmax
