"""The parts of Q-PICo (Lim et al. 2020). The learning rule itself is `rules/qpico.py`."""
