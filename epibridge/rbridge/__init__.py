"""R in a worker process. No other package touches rpy2."""
