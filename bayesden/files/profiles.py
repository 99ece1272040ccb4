"""Noise profiles: a noise spectrum saved as JSON."""

import json
from typing import Any, BinaryIO

import numpy as np

from bayesden.dsp.bins import Spectrum
from bayesden.errors import BayesdenError, unknown_format
from bayesden.files.inputs import read_text_input
from bayesden.profile import Profile

FORMAT = "bayesden noise profile"
FORMAT_VERSION = 1
_REMEDY = "make one with bayesden inspect --save-profile"


def write_profile(file: BinaryIO, profile: Profile) -> None:
    document = {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "sample_rate": profile.rate if profile.timed else None,
        "channels": profile.names,
        "frequency_hz": profile.spectrum.frequencies.tolist(),
        "noise_energy": profile.spectrum.energies.tolist(),
    }
    file.write(json.dumps(document, indent=1, allow_nan=False).encode() + b"\n")


def read_profile(path: str) -> Profile:
    data, name = read_text_input(path, "is not a noise profile", "for a recording use --noise-file")
    try:
        document = json.loads(data)
        if document["format"] != FORMAT:
            raise ValueError(document["format"])
        version = document["format_version"]
        profile = _profile(document, name) if version == FORMAT_VERSION else None
    except (ValueError, KeyError, TypeError, OverflowError, RecursionError):
        raise BayesdenError("is not a noise profile, or is damaged", _REMEDY, name) from None
    if profile is None:
        raise unknown_format(version, FORMAT_VERSION, name)
    return profile


def _profile(document: dict[str, Any], name: str) -> Profile:
    timed = document["sample_rate"] is not None
    rate = float(document["sample_rate"]) if timed else 1.0
    names = tuple(map(str, document["channels"]))
    frequencies = np.array(document["frequency_hz"], dtype=float)
    energies = np.array(document["noise_energy"], dtype=float)
    numbers = np.concatenate([[rate], frequencies, energies.ravel()])
    if not (
        rate
        and energies.size
        and energies.shape == (len(names), len(frequencies))
        and (np.isfinite(numbers) & (numbers >= 0)).all()
        and (np.diff(frequencies) > 0).all()
    ):
        raise ValueError
    return Profile(Spectrum(frequencies, energies), names, rate, name, timed)
