"""Tight loops: those that only calculate and load, run without Python between their turns."""
