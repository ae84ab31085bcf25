"""Matrices and sample sheets in; tables and run records out."""
