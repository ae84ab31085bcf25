"""Matrices in binary files and in other libraries' objects."""
