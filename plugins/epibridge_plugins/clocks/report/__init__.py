"""The report of ``apply``."""
