"""Stochastic clocks."""
