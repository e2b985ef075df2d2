# Stands in for the level of Lim et al. (2020, Figure 2), which is not published. It has what the
# paper tells of that one: 5x5, barriers, the robot at the top, the customer on the right, and time
# for one fruit each.
format_version: 1
map: |
  .a.o.
  ..R..
  .###C
  ..H..
  .a.o.
moves: 10
pay: {fruit: 1, juice: 0}
