game: {name: coin, rows: 2, columns: 3, coins_per_colour: 1, moves: 2}
network: {name: dense, width: 4}
steps: 500
boards: 32
score_episodes: 20
