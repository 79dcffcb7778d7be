"""Training, attacks and baseline defenses for the sad-pt transport."""
