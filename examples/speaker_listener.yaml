# Two agents with different spaces, and so a network each: a speaker tells a listener where to go.
game: {name: mpe2.simple_speaker_listener_v4}
reward: team  # or icl
rule: {name: ppo, learning_rate: 3e-3, discount: 0.9, trace: 0.8, epochs: 4}
steps: 400e3
workers: 2
boards: 32
choose: argmax
score_episodes: 500
