"""Juiced (Lim et al. 2020): its rules, entities, levels and looks."""
