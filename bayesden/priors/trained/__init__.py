"""σ_k² and ν_k² for each frame of audio, from a small trained network."""

from pathlib import Path

WEIGHTS_FILE = Path(__file__).with_name("weights.npz")


def weights_hash() -> str:
    """The SHA-256 of the weights file, by which a recipe knows the model that it was made with."""
    # Imported here because only recipes need it.
    import hashlib

    return hashlib.sha256(WEIGHTS_FILE.read_bytes()).hexdigest()
