"""A researcher's own defenses and attackers."""
