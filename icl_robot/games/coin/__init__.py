"""The Coin Game: its rules, boards as text, and baselines to compare policies with."""
