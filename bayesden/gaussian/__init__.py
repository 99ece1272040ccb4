"""The Gaussian linear model: arrays in, arrays out."""
