from .estimating import estimate as estimate
