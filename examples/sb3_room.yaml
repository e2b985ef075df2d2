# An empty room for the policy that sb3_to_robot.py trains. docs/deploy.md has the commands.
base: {radius_m: 0.11, speed_m_s: 0.22, turn_rad_s: 2.0, scan_pose: [-0.032, 0, 0]}
robots:
  - {name: tb3_0}
world:
  size_m: [4, 4]
  goals_m: [[1, 1], [-1, 0.5], [0.5, -1]]
