"""Attacks on aggregates of the operator's own data, and the verdict on what they give away."""
