"""Work from disk to disk."""
