"""Observers of simulated launches: counters, hazards and traces."""
