"""The names of file formats. Imports nothing heavy, so that `--help` can list them."""

from bayesden.files.table.formats import EXTENSIONS_OF_TABLES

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
    **EXTENSIONS_OF_TABLES,
}
_FORMAT_OF = {extension: name for name, known in _EXTENSIONS.items() for extension in known}

FORMATS = tuple(_EXTENSIONS)
LOSSY_FORMATS = frozenset({"ogg", "opus", "mp3"})
SAMPLE_FORMATS = ("pcm8", "pcm16", "pcm24", "pcm32", "float32", "float64", "ulaw", "alaw")

TABLE_EXTENSIONS = frozenset().union(*EXTENSIONS_OF_TABLES.values())
AUDIO_EXTENSIONS = frozenset(_FORMAT_OF) - TABLE_EXTENSIONS


def format_of(path: str) -> str | None:
    """The format that the extension names, in any letter case."""
    path = path.lower()
    return next((name for end, name in _FORMAT_OF.items() if path.endswith(end)), None)
