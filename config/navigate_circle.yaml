# Robots cross a circle by lidar alone, after Long et al. (2018). It trains on 4 to 20 of them.
# Score it with: icl-robot evaluate navigate_circle --config circle_20
game:
  name: navigation
  base: {radius_m: 0.12, speed_m_s: 1, turn_rad_s: 1, acceleration_m_s2: 100, turn_acceleration_rad_s2: 100}
  lidar: {view_deg: 180, range_min_m: 0, range_max_m: 4, history: 3, seen_share: 1}
  rate_hz: 10
  goal_tolerance_m: 0.1
  watchdog: false
  variation: false
  map: open
  circle_m: [2.5, 6]
  robots: 20
  fewest_robots: 4
  trip_s: 16
  rewards: {collision: 15, arrival: 3, near: 3, swerve: 0.01}
network: lidar
reward: own
rule:
  name: ppo
  optimizer: muon
  learning_rate: 4e-3
  entropy: 0.001
  discount: 0.99
  trace: 0.92
  epochs: 1
  minibatches: 16
  segment: null
boards: 48
steps: 1_500_000
score_episodes: 200
