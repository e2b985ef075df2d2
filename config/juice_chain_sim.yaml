# The juice bar on the chain level. With --keyboard, you take the surrogate's place.
game: {name: juiced, level: chain}
episodes: 6
pause_s: 1.0
robots:
  - {name: human, policy: juice_chain_human, rate_hz: 2}
  - {name: robot, policy: juice_chain_robot, rate_hz: 4}
