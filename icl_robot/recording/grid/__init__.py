"""Bags of a game with a floor: episodes, replay, pictures and the report's figures."""
