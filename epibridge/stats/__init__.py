"""Methods that several plugins need. They take and return arrays or data frames."""
