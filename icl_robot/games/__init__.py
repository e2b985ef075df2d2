"""Rules, observations and pictures of each game, and the schedules that say who acts next."""
