"""Stages before the shrinkage, one fault each."""
