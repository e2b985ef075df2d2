# Two TurtleBot3 Burgers play the Coin Game on noisy AMCL, over a link that stalls as Wi-Fi does:
#   icl-robot sim coin_physics --physics
game: coin
episodes: 1
room: {cell_m: 0.7}
base:
  radius_m: 0.11
  speed_m_s: 0.2
  stamped: true
  scan_pose: [-0.032, 0, 0]
  pose: amcl
  pose_error_m: 0.07
robots:
  - {name: tb3_0, policy: coin_icl, start: {cell: [3, 2], facing: right}}
  - {name: tb3_1, policy: coin_icl, start: {cell: [4, 5], facing: left}}
world: {lidar: lds01, gaps: true}
