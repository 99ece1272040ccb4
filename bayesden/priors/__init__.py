"""Sources of the signal energies σ_k², one a file."""
