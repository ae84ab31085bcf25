"""Stochastic epigenetic mutations: outlying methylation values, their reliability, and a filter for them."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
