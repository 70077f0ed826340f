"""Rank tables, open dates and encoded days."""
