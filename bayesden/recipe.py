"""Every setting of the denoiser: its default and its checks, stated once.

The command line, the Python API and recipe files all come through `Recipe.of`.
"""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from itertools import pairwise
from typing import Any

from bayesden.errors import UsageError, flag
from bayesden.notation import Band, Region, frequency, number, plain

PRIORS = ("adaptive", "stationary", "speech")
TRAINED_PRIORS = ("adaptive", "speech")
CHANNEL_MODES = ("linked", "independent")
KINDS = ("audio", "series")

PRIOR_SOURCES = ("band", "prior_file", "reference", "prior")
NOISE_SOURCES = ("noise_var", "noise_region", "noise_file", "noise_profile")
SIDE_FILES = ("prior_file", "reference", "noise_file", "noise_profile")
_TOO_LATE_FOR_LIVE = ("exact", "noise_region", "hum", "declick", "declip", "despike")

# So many that every edge still fits in a thinned report.
MAX_BANDS = 500
AUTO = "auto"
# No codec goes this low in b/s, and none this high in kb/s.
_FEWEST_BITS_A_SECOND = 5000

Parser = Callable[[Any, str], Any]


def _setting(parse: Parser, default: Any = None, unset: object = AUTO) -> Any:
    """`unset` is how a recipe file writes None."""
    return field(default=default, metadata={"parse": parse, "unset": unset})


def _one_of(choices: tuple[str, ...]) -> Parser:
    def parse(value: object, what: str) -> str:
        text = str(value).lower().removesuffix(".0")
        if text not in choices:
            raise UsageError(f"{what} is {value!r}", f"choose from {', '.join(choices)}")
        return text

    return parse


def _spans(parse_one: Callable[[object], object]) -> Parser:
    def parse(value: object, what: str) -> tuple[object, ...]:
        if not isinstance(value, tuple | list) or (value and _is_bare_number(value[0])):
            value = [value]
        return tuple(parse_one(item) for item in value)

    return parse


def _each(parse_one: Parser) -> Parser:
    def parse(value: object, what: str) -> tuple[object, ...]:
        listed = value if isinstance(value, tuple | list) else [value]
        return tuple(parse_one(item, what) for item in listed)

    return parse


def _fundamentals(value: object, what: str) -> tuple[str, ...]:
    """Each is a number of Hz, or `auto` for whichever mains is there."""
    words = _each(lambda item, _: str(item).lower())(value, what)
    wanted = (word for word in words if word != "off")
    return tuple(dict.fromkeys(w if w == AUTO else plain(frequency(w, what)) for w in wanted))


def _bitrate(value: object, what: str) -> float:
    """In kb/s, from 192, 192k or 192000."""
    rate = number(str(value).lower().removesuffix("k"), what, least=1)
    return rate / 1000 if rate >= _FEWEST_BITS_A_SECOND else rate


def _is_bare_number(value: object) -> bool:
    return hasattr(value, "__float__")


def _at_least_zero(value: object, what: str) -> float:
    return number(value, what, least=0)


def _decibels(value: object, what: str) -> float:
    return number(str(value).lower().removesuffix("db"), what, least=0, finite=False)


def _switch(value: object, what: str) -> bool:
    if value not in (True, False):
        raise UsageError(f"{what} is {value!r}", "give true or false")
    return bool(value)


def _text(value: object, what: str) -> str:
    if isinstance(value, bool) or not isinstance(value, str | int | os.PathLike):
        raise UsageError(f"{what} is {value!r}", "give text")
    if "\0" in str(value):
        raise UsageError(f"{what} is {value!r}", "take out the NUL character")
    return str(value)


def _lower_text(value: object, what: str) -> str:
    return _text(value, what).lower()


def _names(value: object, what: str) -> tuple[str, ...]:
    listed = value if isinstance(value, tuple | list) else _text(value, what).split(",")
    return tuple(_text(name, what).strip() for name in listed)


@dataclass(frozen=True)
class Recipe:
    """The fields are the options' names. None leaves a setting to be found from the input."""

    band: tuple[Band, ...] = _setting(_spans(Band.parse), ())
    signal_power: float | None = _setting(_at_least_zero)
    prior_file: str | None = _setting(_text, unset="")
    reference: str | None = _setting(_text, unset="")
    prior: str | None = _setting(_one_of(PRIORS))
    mean: float | None = _setting(number)

    noise_var: float | None = _setting(_at_least_zero)
    noise_region: tuple[Region, ...] = _setting(_spans(Region.parse), ())
    noise_file: str | None = _setting(_text, unset="")
    noise_profile: str | None = _setting(_text, unset="")

    hum: tuple[str, ...] = _setting(_fundamentals, (), unset="off")
    declick: bool = _setting(_switch, False, unset=None)
    declip: bool = _setting(_switch, False, unset=None)
    despike: bool = _setting(_switch, False, unset=None)
    fill_gaps: bool = _setting(_switch, False, unset=None)

    exact: bool = _setting(_switch, False, unset=None)
    live: bool = _setting(_switch, False, unset=None)
    max_reduction: float | None = _setting(_decibels)
    channels: str | None = _setting(_one_of(CHANNEL_MODES))
    kind: str | None = _setting(_one_of(KINDS))

    columns: tuple[str, ...] = _setting(_names, ())
    time_column: str | None = _setting(_text)
    group_by: tuple[str, ...] = _setting(_names, ())
    angle: tuple[str, ...] = _setting(_each(_text), ())
    missing: tuple[float, ...] = _setting(_each(number), ())
    rate: float | None = _setting(frequency)
    delimiter: str | None = _setting(_text)
    decimal: str | None = _setting(_text)
    encoding: str | None = _setting(_text)
    uncertainty: bool = _setting(_switch, False, unset=None)

    raw: str | None = _setting(_lower_text, unset="")
    track: str | None = _setting(_text)
    format: str | None = _setting(_lower_text)
    bitrate: float | None = _setting(_bitrate)
    sample_format: str | None = _setting(_lower_text)

    @classmethod
    def of(cls, settings: Mapping[str, object]) -> "Recipe":
        """From values as typed, passed or saved. None stands for the default."""
        known = {setting.name: setting.metadata for setting in fields(cls)}
        parsed = {}
        for name, value in settings.items():
            if name not in known:
                raise UsageError(f"there is no setting {name!r}", f"choose from {', '.join(known)}")
            if value is not None and not (isinstance(value, str) and value == known[name]["unset"]):
                parsed[name] = known[name]["parse"](value, flag(name))
        return cls(**parsed)

    def settings(self) -> dict[str, Any]:
        """Every setting in plain types, such that `Recipe.of` gives this recipe again."""
        written: dict[str, Any] = {}
        for setting in fields(self):
            value = getattr(self, setting.name)
            if isinstance(value, tuple):
                value = [str(item) for item in value]
            elif value == float("inf"):
                value = "inf"
            written[setting.name] = setting.metadata["unset"] if value is None else value
        if self.prior_source == "prior":
            written["prior"] = self.learned_prior
        return written

    def overridden_by(self, flags: Mapping[str, object]) -> "Recipe":
        """A prior flag replaces the whole prior, and a noise flag the whole noise source."""
        given = {name: value for name, value in flags.items() if value is not None and value != ()}
        kept = self.settings() | {"prior": self.prior}
        for sources, also in ((PRIOR_SOURCES, ("signal_power",)), (NOISE_SOURCES, ())):
            if given.keys() & sources:
                kept |= dict.fromkeys(sources + also)
        return Recipe.of(kept | given)

    @property
    def prior_source(self) -> str:
        # Live, there is no whole signal to learn a band's energy from, so the network does it.
        if self.prior or (self.live and self.learns_bands):
            return "prior"
        return next(iter(self._given(PRIOR_SOURCES)), "prior")

    @property
    def noise_source(self) -> str | None:
        return next(iter(self._given(NOISE_SOURCES)), None)

    @property
    def learned_prior(self) -> str | None:
        """Which of PRIORS applies, or None where the user states the energies."""
        if self.prior_source != "prior":
            return None
        return self.prior or ("stationary" if self.exact else "adaptive")

    @property
    def learns_bands(self) -> bool:
        return self.signal_power is None and any(band.is_learned for band in self.band)

    @property
    def measures_whole_signal(self) -> bool:
        """Whether any gain depends on all of it. Bands in dB fix theirs whatever the noise is."""
        if self.learned_prior:
            return self.learned_prior == "stationary"
        relative = bool(self.band) and all(band.decibels is not None for band in self.band)
        return self.learns_bands or not (self.noise_source or relative)

    @property
    def audio_options(self) -> list[str]:
        """Those given that a series cannot have."""
        given = {
            "--live": self.live,
            "--prior speech": self.prior == "speech",
            "--prior with --band": self.prior and self.band,
        }
        return [option for option, is_given in given.items() if is_given]

    @property
    def side_files(self) -> dict[str, str]:
        return {name: getattr(self, name) for name in self._given(SIDE_FILES)}

    @property
    def gain_floor(self) -> float | None:
        return None if self.max_reduction is None else 10 ** (-self.max_reduction / 20)

    def _given(self, names: tuple[str, ...]) -> list[str]:
        return [name for name in names if getattr(self, name) not in (None, ())]

    def __post_init__(self) -> None:
        for what, sources in (("signal prior", PRIOR_SOURCES), ("noise", NOISE_SOURCES)):
            given = self._given(sources)
            if len(given) > 1 and not (given == ["band", "prior"] and self.prior in TRAINED_PRIORS):
                both = " and ".join(map(flag, given))
                raise UsageError(f"{both} each give the {what}", "keep one of them")
        if self.exact and self.prior not in (None, "stationary"):
            raise UsageError(
                f"--exact has one gain a bin, but --prior {self.prior} changes in time",
                "drop one of them, or use --prior stationary",
            )
        self._check_bands()
        self._check_signal_power()
        if self.live:
            self._check_live()

    def _check_live(self) -> None:
        for name in _TOO_LATE_FOR_LIVE:
            if getattr(self, name):
                remedy = "use --noise-file" if name == "noise_region" else "drop one of them"
                raise UsageError(f"{flag(name)} looks too far ahead for --live", remedy)
        if self.learned_prior == "stationary":
            raise UsageError("--prior stationary needs the whole signal", "drop it, or --live")
        if self.measures_whole_signal:
            raise UsageError(
                f"with --live, {flag(self.prior_source)} cannot measure the noise first",
                "give --noise-var, --noise-file or --noise-profile, or bands in dB",
            )

    def _check_bands(self) -> None:
        is_stated = self.signal_power is not None or not all(b.is_learned for b in self.band)
        if self.band and self.learned_prior and is_stated:
            raise UsageError(
                f"--prior {self.learned_prior} learns the energy in every band",
                "give the bands no energies, or give one to each and no --prior",
            )
        if len(self.band) > MAX_BANDS:
            raise UsageError(
                f"there are {len(self.band)} bands", f"give at most {MAX_BANDS}, or a --prior-file"
            )
        for lower, upper in pairwise(sorted(self.band, key=lambda band: band.low)):
            if lower.high is None or lower.high > upper.low or lower.low == upper.low:
                raise UsageError(f"the bands {lower} and {upper} overlap", "let them touch at most")

    def _check_signal_power(self) -> None:
        if self.signal_power is None:
            return
        if not self.band:
            raise UsageError("--signal-power scales the bands, and there are none", "add --band")
        if all(band.is_learned for band in self.band):
            return
        for band in self.band:
            if band.energy is None:
                raise UsageError(
                    f"with --signal-power the band {band} needs a plain number",
                    "give one to every band, or to none",
                )
        if not any(band.energy for band in self.band):
            raise UsageError("--signal-power cannot scale bands that are all 0", "raise one")
