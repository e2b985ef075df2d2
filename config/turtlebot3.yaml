# Two TurtleBot3 Burgers play the Coin Game. Copy this file, edit it, and give every machine the
# same copy. docs/robots.md is the guide; `icl-robot sim FILE` rehearses it on mock bases,
# and with --physics in MuJoCo.
game: coin                  # 8 by 8 cells, so 5.6 m square of clear floor
episodes: 1
pause_s: 3

room:
  cell_m: 0.7
  origin_m: [0, 0]          # the centre of the top left cell; with mocap or AMCL, in the map frame
  heading_deg: 0

base:
  radius_m: 0.11            # a Waffle needs 0.22, and larger cells
  speed_m_s: 0.15
  least_speed_m_s: 0.02     # the driver rounds speeds under 0.01 to zero
  stamped: true             # as enable_stamped_cmd_vel in the driver's parameters; false on Humble
  scan_pose: [-0.032, 0, 0] # the lidar's x, y and yaw; leave it out to take that from TF
  pose: amcl                # or mocap. With odometry alone a robot stops after a few cells
  pose_error_m: 0.1         # measure this: the cells keep the robots apart only if it is true

robots:                     # a name is the namespace that the robot's driver runs in
  - {name: tb3_0, policy: coin_icl, start: {cell: [3, 2], facing: right}}
  - {name: tb3_1, policy: coin_icl, start: {cell: [4, 5], facing: left}}

world: {lidar: lds01, gaps: true}   # only for simulations: a Burger's lidar, and Wi-Fi that stalls
