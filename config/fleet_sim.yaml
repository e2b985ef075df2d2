# Four TurtleBot3 Burgers shuttle loads through a warehouse, with no coordinator. For real robots,
# copy this file, and give it your map and your places. docs/fleet.md is the guide.
map: {file: maps/racks.map, cell_m: 0.25}   # or a Nav2 map: `map: site.yaml`
work:
  stations:
    A: [1.8, 3.75]
    B: [1.8, 2.25]
    C: [1.8, 0.75]
    D: [6.7, 3.75]
    E: [6.7, 2.25]
    F: [6.7, 0.75]
  dropoffs:
    north: [4.25, 3.2]
    south: [4.25, 1.3]
orders: {loads_per_min: [4, 40]}   # the stand-in for your order system. Leave it out to use your own
episodes: 40                       # jobs of the whole fleet; 0 goes on for ever

base:
  radius_m: 0.11
  speed_m_s: 0.22
  turn_rad_s: 2.0
  stamped: true
  scan_pose: [-0.032, 0, 0]
  pose: amcl

robots:
  - {name: tb3_0, policy: navigate_turtlebot3}
  - {name: tb3_1, policy: navigate_turtlebot3}
  - {name: tb3_2, policy: navigate_turtlebot3}
  - {name: tb3_3, policy: navigate_turtlebot3}

world:                             # only for simulations
  lidar: lds01
  starts: [[3.4, 3.6, 0], [3.4, 0.9, 0], [5.4, 3.7, 180], [5.4, 0.8, 180]]
