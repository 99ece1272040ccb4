"""Fits the network that infers the noise of a sensor series, on synthetic series alone."""
