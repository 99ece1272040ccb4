"""The names of file formats. Imports nothing heavy, so that `--help` can list them."""

from typing import NamedTuple

from bayesden.files.table.formats import EXTENSIONS_OF_TABLES


class Muxing(NamedTuple):
    """ffmpeg's name for a format, and the codec that it gets where the input's does not fit."""

    extensions: tuple[str, ...]
    muxer: str
    codec: str
    has_video: bool = False
    has_tracks: bool = True


_PCM = {
    "wav": (".wav", ".wave", ".bwf"),
    "rf64": (".rf64",),
    "aiff": (".aiff", ".aif", ".aifc"),
    "w64": (".w64",),
    "caf": (".caf",),
    "au": (".au", ".snd"),
    "raw": (".raw", ".pcm"),
}
_OWN = _PCM | {"flac": (".flac",), "ogg": (".ogg", ".oga"), "opus": (".opus",), "mp3": (".mp3",)}
FFMPEG_FORMATS = {
    "m4a": Muxing((".m4a", ".m4b", ".m4r"), "ipod", "aac"),
    "aac": Muxing((".aac",), "adts", "aac", has_tracks=False),
    "ac3": Muxing((".ac3",), "ac3", "ac3", has_tracks=False),
    "amr": Muxing((".amr",), "amr", "amr_nb", has_tracks=False),
    "wv": Muxing((".wv",), "wv", "wavpack", has_tracks=False),
    "wma": Muxing((".wma",), "asf", "wmav2"),
    "mka": Muxing((".mka",), "matroska", "flac"),
    "mp4": Muxing((".mp4", ".m4v"), "mp4", "aac", True),
    "mov": Muxing((".mov",), "mov", "aac", True),
    "3gp": Muxing((".3gp", ".3gpp", ".3ga", ".3g2"), "3gp", "aac", True),
    "mkv": Muxing((".mkv",), "matroska", "aac", True),
    "webm": Muxing((".webm", ".weba"), "webm", "opus", True),
    "ogv": Muxing((".ogv",), "ogg", "vorbis", True),
    "avi": Muxing((".avi",), "avi", "mp3", True),
    "wmv": Muxing((".wmv", ".asf"), "asf", "wmav2", True),
    "flv": Muxing((".flv",), "flv", "aac", True),
    "ts": Muxing((".ts", ".mts", ".m2ts"), "mpegts", "aac", True),
    "mpg": Muxing((".mpg", ".mpeg"), "mpeg", "mp2", True),
    "mxf": Muxing((".mxf",), "mxf", "pcm_s24le", True),
}
_AUDIO = _OWN | {name: muxing.extensions for name, muxing in FFMPEG_FORMATS.items()}
_FORMAT_OF = {end: name for name, ends in (_AUDIO | EXTENSIONS_OF_TABLES).items() for end in ends}

PCM_FORMATS, OWN_FORMATS, AUDIO_FORMATS = tuple(_PCM), tuple(_OWN), tuple(_AUDIO)
FORMATS = (*AUDIO_FORMATS, *EXTENSIONS_OF_TABLES)
# A batch writes these as WAV. Few builds of ffmpeg can write AMR.
LOSSY_FORMATS = frozenset({"ogg", "opus", "mp3", "amr"})
SAMPLE_FORMATS = ("pcm8", "pcm16", "pcm24", "pcm32", "float32", "float64", "ulaw", "alaw")

TABLE_EXTENSIONS = frozenset().union(*EXTENSIONS_OF_TABLES.values())
RAW_EXTENSIONS = frozenset(_PCM["raw"])
AUDIO_EXTENSIONS = frozenset(_FORMAT_OF) - TABLE_EXTENSIONS - RAW_EXTENSIONS


def format_of(path: str) -> str | None:
    """The format that the extension names, in any letter case."""
    path = path.lower()
    return next((name for end, name in _FORMAT_OF.items() if path.endswith(end)), None)


def muxing_of(format: str) -> Muxing:
    """An input in a format that is not listed is written back under ffmpeg's name for it."""
    return FFMPEG_FORMATS.get(format) or Muxing(
        (), format, "opus" * (format == "opus"), has_tracks=False
    )
