"""The adaptive prior for series: Wiener shrinkage in several bases, mixed by estimated risk."""
