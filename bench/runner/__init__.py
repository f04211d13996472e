"""The parts of run.py: what to run, how to measure it, and how to show it."""
