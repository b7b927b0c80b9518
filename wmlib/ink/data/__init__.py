"""Ink from files, from pictures and from the typesetter, and how it is drawn for the network."""
