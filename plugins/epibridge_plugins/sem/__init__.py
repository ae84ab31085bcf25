"""Stochastic epigenetic mutations."""
