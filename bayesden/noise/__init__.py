"""Sources of the noise energies ν_k², one a file."""
