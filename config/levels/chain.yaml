# The customer takes only juice: button, cabinet, juicer, cup, juicer, customer. Both sides reach
# the cabinets in the counter, but only the human reaches their buttons.
format_version: 1
map: |
  J.R.U
  #ACO#
  J.H.U
  #1#2#
moves: 22
pay: {fruit: 0, juice: 1}
