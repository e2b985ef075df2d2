# The juice bar on the memory level. With --keyboard, you take the surrogate's place.
game: {name: juiced, level: memory}
episodes: 6
pause_s: 1.0
robots:
  - {name: human, policy: juice_memory_human, rate_hz: 2}
  - {name: robot, policy: juice_memory_robot, rate_hz: 4}
