"""Networks, rollouts, learning rules and export. Only this part needs torch."""
