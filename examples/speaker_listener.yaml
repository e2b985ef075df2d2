# Two agents with different spaces, and so a network each: a speaker tells a listener where to go.
game: {name: mpe2.simple_speaker_listener_v4}
steps: 200e3
