"""Stochastic ageing, the stochastic twins of clocks, and RR2 (Tong et al. 2024, doi:10.1038/s43587-024-00600-8)."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
