"""Associations of scores with traits and outcomes."""
