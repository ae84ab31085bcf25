"""Readers of summary statistics, positions, LD scores and genotype panels."""
