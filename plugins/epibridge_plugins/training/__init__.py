"""Training clocks, screening sites and testing enrichment."""
