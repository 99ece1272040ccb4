"""What the user is told. Reports receive the gains that were applied and compute none."""
