# The robot reaches the cabinets only after the human has served and stepped aside. Cabinets never
# run out, so by then the grid is the same for both orders, and the robot has to remember.
format_version: 1
map: |
  #C#E
  R..H
  #.#F
moves: 10
pay: {fruit: 1, juice: 0}
