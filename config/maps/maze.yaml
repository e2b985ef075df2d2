# Two robots and two goals, after Figure 4 of Uwano (2023), whose walls are not given in its text.
format_version: 1
map: |
  D...#..
  ..#....
  ..#.#..
  ....#..
  ..#...D
