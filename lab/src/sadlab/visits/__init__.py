"""Judging a defense on fresh visits to pages."""
