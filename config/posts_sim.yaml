# A TurtleBot3 Burger in a room with four posts, for a policy that drives to goals by its lidar:
#   icl-robot sim posts_sim --physics --policy policy.onnx --episodes 20 --lidar lds01
# With no policy it follows cmd_vel_in. docs/physics.md lists what a world can hold.
base: {radius_m: 0.11, speed_m_s: 0.22, turn_rad_s: 2.0, stamped: true, scan_pose: [-0.032, 0, 0]}
robots:
  - {name: tb3_0}
world:
  size_m: [4.2, 4.2]
  posts:
    - {at_m: [1, 1], radius_m: 0.15}
    - {at_m: [-1, 1], radius_m: 0.15}
    - {at_m: [-1, -1], radius_m: 0.15}
    - {at_m: [1, -1], radius_m: 0.15}
  lidar: lds01
  starts: [[0, 0, 0]]
  goals_m: [
    [1.5, 0.2], [0.3, 1.6], [-1.6, 1.5], [-0.4, 0.3], [-1.6, -1.6],
    [0.2, -1.4], [1.6, -1.6], [0.4, -0.3], [1.6, 1.6], [-0.2, 0.9],
    [-1.6, 0.1], [-0.4, -1.6], [1.5, -0.4], [0.5, 1.5], [-1.5, 0.5],
    [-1.5, -1.5], [0.6, -0.5], [1.6, 0.5], [-0.5, 1.6], [0, -0.2],
  ]
