"""Trains the speech prior. Not installed; run `python -m training --help`."""
