"""Epigenome-wide Mendelian randomization."""
