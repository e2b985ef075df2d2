# A TurtleBot3 Burger among others, behind the watchdog: to a goal with no map, or along a route.
# For your own robot, copy this file, and put in its scenario's `base` and its lidar's range.
game:
  name: navigation
  base: {radius_m: 0.11, speed_m_s: 0.22, turn_rad_s: 2.0, scan_pose: [-0.032, 0, 0]}
  lidar: {range_min_m: 0.12, range_max_m: 3.5}
  rate_hz: 5
  robots: 8
  fewest_robots: 4
  parked: 3
  routed: 0.65
  trip_s: 70
  episode_s: 120
  rewards: {collision: 20}
network: {name: lidar, memory: 48}
reward: own
rule:
  name: ppo
  optimizer: muon
  learning_rate: 2e-3
  entropy: 0.006
  discount: 0.99
  trace: 0.92
  epochs: 1
  minibatches: 6
  segment: 20
boards: 384
steps: 8_000_000
score_episodes: 100
