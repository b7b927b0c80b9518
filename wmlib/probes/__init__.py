"""Decoding on plain arrays. It needs no torch, and knows no model."""

from wmlib.probes.decoding import decode, variance_explained
from wmlib.probes.recording import Recording

__all__ = ["Recording", "decode", "variance_explained"]
