# Robots sort out which dock is whose, with no message between them. In episode 12 a dock closes.
game: {name: warehouse, robots: 4}
episodes: 24
pause_s: 0.3
closures: {12: [1]}
robots:
  - {policy: warehouse, rate_hz: 10}
  - {policy: warehouse, rate_hz: 9}
  - {policy: warehouse, rate_hz: 8}
