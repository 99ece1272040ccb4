"""Rows at any times, on the even grid that the estimators need: placing -> fitting."""
