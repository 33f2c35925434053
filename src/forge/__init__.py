"""Forge closes the loop on failures: detect, fix, prove, learn."""

__version__ = "0.1.0"
__all__ = ["__version__"]
