"""Attackers who read the picks directly, which are all that a `paced` link's wire depends on."""
