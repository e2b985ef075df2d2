game: {name: "rendezvous:Rendezvous", length: 9}  # found beside this file
network: {name: dense, agent_id: false}  # so that either cart can go all the way
reward: icl
rule: {name: ppo, learning_rate: 3e-3}
steps: 60e3
choose: argmax
