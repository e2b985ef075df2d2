# Three agents cover three landmarks: simple_spread from the mpe2 package, on default settings.
# With `continuous_actions: true` among the args, leave idle_action out or make it [0, 0, 0, 0, 0].
game: {name: mpe2.simple_spread_v4, args: {N: 3, max_cycles: 25}, idle_action: 0}
steps: 100e3
