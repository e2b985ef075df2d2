# The juice bar on the stand-in for the paper's level. With --keyboard, you take the surrogate's place.
game: {name: juiced, level: standin}
episodes: 6
pause_s: 1.0
robots:
  - {name: human, policy: juice_human, rate_hz: 2}
  - {name: robot, policy: juice_robot, rate_hz: 4}
