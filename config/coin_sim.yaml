# Two ICL-trained robots gather coins, each at its own pace.
game: coin
episodes: 10
pause_s: 0.8
robots:
  - {policy: coin_icl, rate_hz: 4}
  - {policy: coin_icl, rate_hz: 3}
