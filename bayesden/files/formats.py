"""The names of file formats. Imports nothing heavy, so that `--help` can list them."""

import os

_EXTENSIONS = {
    "wav": (".wav", ".wave", ".bwf"),
    "rf64": (".rf64",),
    "flac": (".flac",),
    "aiff": (".aiff", ".aif", ".aifc"),
    "ogg": (".ogg", ".oga"),
    "opus": (".opus",),
    "mp3": (".mp3",),
    "w64": (".w64",),
    "caf": (".caf",),
    "au": (".au", ".snd"),
    "csv": (".csv", ".tsv", ".tab", ".txt", ".dat"),
}
_FORMAT_OF = {extension: name for name, known in _EXTENSIONS.items() for extension in known}

FORMATS = tuple(_EXTENSIONS)
LOSSY_FORMATS = frozenset({"ogg", "opus", "mp3"})
SAMPLE_FORMATS = ("pcm8", "pcm16", "pcm24", "pcm32", "float32", "float64", "ulaw", "alaw")

TABLE_EXTENSIONS = frozenset(_EXTENSIONS["csv"])
AUDIO_EXTENSIONS = frozenset(_FORMAT_OF) - TABLE_EXTENSIONS


def format_of(path: str) -> str | None:
    """The format that the extension names, in any letter case."""
    return _FORMAT_OF.get(os.path.splitext(path)[1].lower())
