"""What both kinds of replay share: checking decisions and estimator updates against a bag."""
