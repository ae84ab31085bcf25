"""The clock file format, the missing-data policy and scoring."""
