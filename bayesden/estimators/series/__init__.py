"""The default estimator for sensor series."""
