# 4 robots cross a circle of 2.5 m: icl-robot evaluate navigate_circle --config circle_4
game:
  name: navigation
  base: {radius_m: 0.12, speed_m_s: 1, turn_rad_s: 1, acceleration_m_s2: 100, turn_acceleration_rad_s2: 100}
  lidar: {view_deg: 180, range_min_m: 0, range_max_m: 4, history: 3, seen_share: 1}
  rate_hz: 10
  goal_tolerance_m: 0.1
  watchdog: false
  variation: false
  map: open
  circle_m: [2.5, 2.5]
  robots: 4
  trip_s: 60
