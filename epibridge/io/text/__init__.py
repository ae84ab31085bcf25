"""Matrices in delimited text."""
