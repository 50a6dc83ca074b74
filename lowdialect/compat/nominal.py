"""A faster `isinstance` for our own ops and types.

xDSL's classes are abstract base classes, so each test that fails runs `ABCMeta`'s search for
virtual subclasses. Passes make millions of such tests, and nobody registers a virtual op.
"""

from abc import ABCMeta


class NominalMeta(ABCMeta):
    """Only what derives from a class is an instance of it."""

    __instancecheck__ = type.__instancecheck__
