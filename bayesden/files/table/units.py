"""Units, as column names and headings write them."""

import re
import unicodedata
from functools import lru_cache

DAY = 86400.0
# The Julian year, as in decimal years of astronomy and climate records.
YEAR = 365.25 * DAY
# Seconds since 1970 from 1985 to 2100. Smaller numbers are as likely a device's time since boot.
EPOCH_SECONDS = (4.7e8, 4.1e9)

_TIME_UNITS = {
    1e-12: "ps picosecond",
    1e-9: "ns nsec nano nanosecond",
    1e-6: "us μs usec μsec micro microsecond",
    1e-3: "ms msec milli millisec millisecond millisekunden",
    1.0: "s sec second sek sekunde sekunden seconde segundo secondi 秒",
    60.0: "min minute minuten minuto",
    3600.0: "h hr hour std stunde stunden",
    DAY: "d day tage jour días",
    7 * DAY: "week wk",
    YEAR / 12: "month",
    YEAR: "yr year jahr",
}
_SECONDS = {word: seconds for seconds, words in _TIME_UNITS.items() for word in words.split()}
_PREFIXES = {"": 1.0, "m": 1e-3, "k": 1e3, "K": 1e3, "M": 1e6, "G": 1e9}
_RATE_UNIT = re.compile(r"([mkKMG]?)(?i:hz|hertz|sps|fps|(?:s|sa|samples?|1) ?/ ?s(?:ec(?:ond)?)?)")
_PHYSICAL_UNIT = re.compile(
    r"[pnuμmcdhkMG]?(?:V|A|W|Wh|J|N|Pa|T|Hz|g|m|l|L|S|F|Ω|bar|mol|Nm|rad)[23]?"
    r"|[CK%‰]|°.?|(?i:mv|volts?|amp(?:ere)?s?|watts?|[km]?ohms?|deg(?:rees?)? ?[cf]?|celsius|kelvin"
    r"|psi|pp[mb]|rpm|bpm|db[a-z]{0,2}|lux|lx|mmhg|hpa|kpa|kg|lbf?|dps|gauss|lsb|counts|percent"
    r"|pct|strain|a\.u\.|[kmgt]i?b|bytes|[kmg]?bps|mph|kph|km|knots|ft"
    r"|mah|kva|v(?:dc|ac|rms))"
)
_BRACKETED = re.compile(r"[(\[]\s*([^()\[\]]*?)\s*[)\]]$")
# Names and units are short; a longer cell is prose, and not worth searching.
_LONGEST_LABEL = 200


def normal(label: str) -> str:
    """Full-width brackets, the micro sign and their like, each in its one usual form."""
    return unicodedata.normalize("NFKC", label[:_LONGEST_LABEL]).strip()


def words(label: str) -> list[str]:
    """The lower-case words of `elapsed_ms`, `elapsedMillis` or `Elapsed (ms)`."""
    spaced = re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", normal(label))
    return re.findall(r"[^\W\d_]+", spaced.casefold())


def seconds_in(unit: str) -> float | None:
    unit = normal(unit).casefold()
    plural_of = unit.removesuffix("s") if len(unit) > 3 or unit == "hrs" else unit
    return _SECONDS.get(unit) or _SECONDS.get(plural_of)


def hertz_in(unit: str) -> float | None:
    match = _RATE_UNIT.fullmatch(normal(unit))
    return _PREFIXES[match[1]] if match else None


def is_unit(label: str) -> bool:
    """Whether the whole label is a unit: `mV`, `m/s^2`, `Second`, or anything in brackets."""
    label = normal(label)
    first = re.split(r"[/^*·]", label)[0]
    return bool(_BRACKETED.match(label) or _PHYSICAL_UNIT.fullmatch(first) or seconds_in(first))


@lru_cache(maxsize=1024)
def split_unit(label: str) -> tuple[str, str]:
    """`Speed (m/s)`, `speed_rpm`, `U/mV` and `t in s` as a name and a unit, which may be empty."""
    label = normal(label)
    if bracketed := _BRACKETED.search(label):
        return label[: bracketed.start()].strip(), bracketed[1]
    for separator in re.finditer(r"[ _/,.-]+(?:in )?", label):
        if is_unit(label[separator.end() :]):
            return label[: separator.start()], label[separator.end() :]
    return label, ""


def bare_name(label: str) -> str:
    """In lower-case words, without its unit."""
    return " ".join(words(split_unit(label)[0]))
