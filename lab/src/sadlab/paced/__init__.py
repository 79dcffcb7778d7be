"""Training and judging the models of the `paced` profile."""
