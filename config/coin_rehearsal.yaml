# The Coin Game on two mock bases, through the nodes that move real robots.
game: coin
episodes: 3
room: {cell_m: 0.8}
base: {radius_m: 0.11, pose_error_m: 0.02, speed_m_s: 0.3}
robots:
  - {policy: coin_icl, rate_hz: 0, start: {cell: [3, 2], facing: right}}
  - {policy: coin_icl, rate_hz: 0, start: {cell: [4, 5], facing: left}}
