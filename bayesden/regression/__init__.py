"""Regression with the Gaussian linear model: design, response and settings in, a fit out."""
