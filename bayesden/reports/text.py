"""Values as every report writes them."""

import math
from typing import Any

import numpy as np


def one_line(text: str) -> str:
    """A user's text with spaces for line breaks and for what would steer a terminal."""
    return "".join(letter if letter.isprintable() else " " for letter in text)


def percent(share: float) -> str:
    return f"{share * 100:.10g}%"


def strict(value: Any) -> Any:
    """For JSON, which has no NaN or infinity: they become null."""
    if isinstance(value, dict):
        return {key: strict(item) for key, item in value.items()}
    if isinstance(value, list | np.ndarray):
        return [strict(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
