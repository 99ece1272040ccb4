"""The gain report: for each channel and bin, the energies and the gain that was applied."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, BinaryIO

import numpy as np

from bayesden import __version__
from bayesden.arrays import Floats, Integers
from bayesden.dsp.bins import bin_frequencies, mean_square
from bayesden.estimators.gains import AppliedGains

THINNED_BINS = 4097
# Stands for a gain of 0, so that the column is a number in every program.
LEAST_GAIN_DB = -300.0
_ROWS_AT_ONCE = 1 << 14


@dataclass(frozen=True)
class GainReport:
    """The arrays are (channels, bins). `report[column]` is one of the table's columns."""

    channels: tuple[str, ...]
    sample_rate: float
    applied: AppliedGains
    settings: Mapping[str, Any]
    edges: Sequence[float] = ()

    @property
    def transform_length(self) -> int:
        return self.applied.length

    @cached_property
    def frequency_hz(self) -> Floats:
        return bin_frequencies(self.applied.length, self.sample_rate)

    @property
    def signal_energy(self) -> Floats:
        return self.applied.signal_energy

    @property
    def noise_energy(self) -> Floats:
        return self.applied.noise_energy

    @property
    def gain(self) -> Floats:
        return self.applied.gain

    @property
    def gain_db(self) -> Floats:
        return _gain_db(self.gain)

    @property
    def posterior_variance(self) -> Floats:
        return self.applied.error

    @property
    def noise_variance(self) -> Floats:
        """Per sample, for each channel."""
        return mean_square(self.noise_energy, self.applied.length)

    @property
    def error_variance(self) -> Floats:
        """The output's expected squared error per sample, for each channel."""
        return mean_square(self.posterior_variance, self.applied.length)

    @cached_property
    def snr_db(self) -> Floats:
        """(channels, 2): the model's SNR before and after. NaN with no signal or no noise."""
        signal = mean_square(self.signal_energy, self.applied.length)[:, None]
        errors = np.stack([self.noise_variance, self.error_variance], axis=1)
        with np.errstate(divide="ignore", invalid="ignore"):
            ratios = 10 * (np.log10(signal) - np.log10(errors))
        return np.where(np.isfinite(ratios), ratios, np.nan)

    @property
    def snr_before_db(self) -> float | None:
        return _mean_of_known(self.snr_db[:, 0])

    @property
    def snr_after_db(self) -> float | None:
        return _mean_of_known(self.snr_db[:, 1])

    def __getitem__(self, column: str) -> np.ndarray[Any, Any]:
        bins = np.arange(len(self.frequency_hz))
        return np.concatenate([self._columns(row, bins)[column] for row in range(len(self.gain))])

    @property
    def needs_thinning(self) -> bool:
        return len(self.frequency_hz) > THINNED_BINS

    def write_csv(self, file: BinaryIO, thin: bool = False) -> None:
        from bayesden.files.table.plain import write_columns

        for index, columns in enumerate(self._pieces(thin)):
            write_columns(file, columns, header=not index)

    def write_json(self, file: BinaryIO) -> None:
        import json

        heading = {
            "bayesden_version": __version__,
            "settings": self.settings,
            "sample_rate": self.sample_rate,
            "transform_length": self.transform_length,
            "snr_before_db": self.snr_before_db,
            "snr_after_db": self.snr_after_db,
            "channels": [
                {
                    "channel": name,
                    "noise_variance": float(noise),
                    "snr_before_db": _mean_of_known(snr[:1]),
                    "snr_after_db": _mean_of_known(snr[1:]),
                }
                for name, noise, snr in zip(
                    self.channels, self.noise_variance, self.snr_db, strict=True
                )
            ],
        }
        # The rows go out a piece at a time: an exact transform can have millions.
        file.write(json.dumps(heading, indent=1, allow_nan=False).removesuffix("\n}").encode())
        for index, columns in enumerate(self._pieces(thin=False)):
            values = zip(*(np.asarray(column).tolist() for column in columns.values()), strict=True)
            rows = [dict(zip(columns, row, strict=True)) for row in values]
            file.write(b",\n" if index else b',\n "bins": [\n')
            file.write(json.dumps(rows, allow_nan=False)[1:-1].encode())
        file.write(b"\n ]\n}\n")

    def _pieces(self, thin: bool) -> Iterator[dict[str, Any]]:
        for row in range(len(self.channels)):
            if thin and self.needs_thinning:
                bins = self._telling_bins(row)
            else:
                bins = np.arange(len(self.frequency_hz))
            for start in range(0, len(bins), _ROWS_AT_ONCE):
                yield self._columns(row, bins[start : start + _ROWS_AT_ONCE])

    def _columns(self, row: int, bins: Integers) -> dict[str, Any]:
        return {
            "channel": [self.channels[row]] * len(bins),
            "bin": bins,
            "frequency_hz": self.frequency_hz[bins],
            "signal_energy": self.signal_energy[row, bins],
            "noise_energy": self.noise_energy[row, bins],
            "gain": self.gain[row, bins],
            "gain_db": _gain_db(self.gain[row, bins]),
            "posterior_variance": self.posterior_variance[row, bins],
        }

    def _telling_bins(self, row: int) -> Integers:
        """The bins around each edge; of the rest, half evenly and half where the gain moves."""
        count = len(self.frequency_hz)
        chosen = np.zeros(count, bool)
        nearest = np.rint(np.multiply(self.edges, self.transform_length / self.sample_rate))
        chosen[np.add.outer(nearest.astype(int), [-1, 0, 1]).clip(0, count - 1)] = True
        chosen[[0, -1]] = True
        travel = np.cumsum(np.abs(np.diff(self.gain[row], prepend=self.gain[row, 0])))
        progress = np.linspace(0, 1, count) + (travel / travel[-1] if travel[-1] else 0)
        stops = np.linspace(0, progress[-1], THINNED_BINS - chosen.sum(), endpoint=False)
        chosen[np.searchsorted(progress, stops)] = True
        return np.flatnonzero(chosen)


def _gain_db(gain: Floats) -> Floats:
    return 20 * np.log10(np.maximum(gain, 10 ** (LEAST_GAIN_DB / 20)))


def _mean_of_known(values: Floats) -> float | None:
    known = values[~np.isnan(values)]
    return float(known.mean()) if len(known) else None
