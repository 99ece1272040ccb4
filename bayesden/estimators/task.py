"""What every way of shrinking receives and returns."""

from collections.abc import Generator
from dataclasses import dataclass, field
from typing import TypeAlias

from bayesden.arrays import Block
from bayesden.dsp.bins import Spectrum
from bayesden.dsp.stream import Stream
from bayesden.estimators.gains import AppliedGains


@dataclass(frozen=True)
class Task:
    """One signal, with the settings that all priors share already resolved."""

    stream: Stream
    # ν_k² where the user gave a source for it; None asks for an estimate from the stream.
    noise: Spectrum | None = None
    # μ; None keeps the signal's own offset.
    mean: float | None = None
    # The least gain; None asks for the prior's own default.
    floor: float | None = None
    linked: bool = True
    uncertainty: bool = False
    threads: int = 1
    # So many samples at the start show the offset, for a file and a pipe alike.
    head: int = 1 << 16


@dataclass(frozen=True)
class Outcome:
    gains: AppliedGains
    # The posterior standard deviation of each sample, where it varies and was asked for.
    deviation: Block | None = None
    # Lines for the summary, and problems that are shown even under --quiet.
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    # Frequencies at which the prior steps, for a thinned report to keep.
    edges: list[float] = field(default_factory=list)
    # The most, in seconds of signal, by which the output lagged the input, once it had begun.
    delay: float = 0


# Yields the clean signal, aligned with the input and with its gaps filled, then what it did.
Shrinking: TypeAlias = Generator[Block, None, Outcome]
