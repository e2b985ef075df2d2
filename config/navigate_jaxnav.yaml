# JaxNav's task (Rutherford et al. 2024): four robots in a maze of blocks, with no map.
# benchmarks/jaxnav.py scores the policy in JaxNav itself. The radius encloses its square of 0.5 m.
game:
  name: navigation
  base: {radius_m: 0.354, speed_m_s: 1, turn_rad_s: 0.6, acceleration_m_s2: 1, turn_acceleration_rad_s2: 1}
  lidar: {range_min_m: 0, range_max_m: 6, seen_share: 0.82}
  rate_hz: 3.3333      # a decision for three of its steps
  goal_tolerance_m: 0.28
  watchdog: false
  variation:
    delay_s: [0, 0.04]
    scan_delay_s: [0, 0]
    lidar_hz: null
    noise_m: [0, 0.004]
    dropped: [0, 0]
    clock: [1, 1]
    acceleration: [1, 1]
    goal_error_m: [0, 0]
  map: blocks
  size_m: 11
  fill: [0.1, 0.6]
  robots: 4
  trip_s: 50
  episode_s: 75
  rewards: {collision: 8, arrival: 4, near: 0.5, near_m: 0.08, swerve: 0}
network: {name: lidar, memory: 64}
reward: own
rule:
  name: ppo
  optimizer: muon
  learning_rate: 3e-3
  entropy: 0.004
  discount: 0.99
  trace: 0.92
  epochs: 1
  minibatches: 8
  segment: 25
boards: 512
steps: 7_500_000
score_episodes: 100
