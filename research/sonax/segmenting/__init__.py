"""Cuts long recordings into clips of known text."""
