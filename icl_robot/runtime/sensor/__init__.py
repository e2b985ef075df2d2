"""What an agent that follows its own sensors decides, with no floor and no game."""
