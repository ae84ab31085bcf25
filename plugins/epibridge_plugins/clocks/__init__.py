"""The catalogue of published clocks."""
