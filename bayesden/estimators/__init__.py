"""The ways to apply gains: a filter, frame by frame, or in several bases for a series."""
