"""Trains the network behind the audio priors. Not installed; run `python -m training --help`."""
