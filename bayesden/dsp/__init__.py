"""Bins, units and streamed transforms. Nothing here knows about denoising."""
