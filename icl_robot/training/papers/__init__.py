"""Each paper's experiment: its runs, and its figure."""
