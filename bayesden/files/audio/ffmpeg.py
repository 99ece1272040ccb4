"""Running the installed ffmpeg so that it touches only the files that it is given."""

import json
import re
import shutil
import subprocess
import tempfile
from contextlib import ExitStack
from itertools import chain
from typing import Any, NamedTuple

from bayesden.errors import BayesdenError
from bayesden.scratch import scratch_file

LOSSLESS_CODECS = ("pcm_", "flac", "alac", "wavpack", "tta", "tak", "ape", "truehd", "wmalossless")
# Channels that belong to no speakers stay so.
NO_GUESSED_LAYOUT = ("-guess_layout_max", "0")

# Formats that hold their own data. Playlists and the like would open whatever they name.
_DEMUXERS = (
    "aa,aac,aax,ac3,act,adx,aiff,amr,ape,asf,ast,au,avi,avr,bink,caf,codec2,dhav,dsf,dss,dts,dtshd,"
    "dv,eac3,flac,flv,g722,g723_1,g729,gsm,gxf,iff,ilbc,ircam,ivr,live_flv,loas,matroska,mlp,mmf,"
    "mov,mp3,mpc,mpc8,mpeg,mpegts,mxf,nistsphere,nsp,nsv,nut,nuv,ogg,oma,pvf,qcp,rm,sbc,shn,sln,smk,"
    "sox,swf,tak,truehd,tta,voc,vqf,w64,wav,wsd,wtv,wv,wve,xwma"
)
_ONLY_FILES = ("-protocol_whitelist", "file", "-format_whitelist", _DEMUXERS)
_INSTALL = "run apt install ffmpeg, brew install ffmpeg or winget install ffmpeg"
_UNFINISHED = re.compile(r"(\[.*] )?Error (writing trailer|closing file)")


class Track(NamedTuple):
    """The audio track of this `number`, from 1, in a file of which ffprobe reports `probe`."""

    path: str
    probe: dict[str, Any]
    number: int

    @property
    def all(self) -> list[dict[str, Any]]:
        return [stream for stream in self.probe["streams"] if stream.get("codec_type") == "audio"]

    @property
    def stream(self) -> dict[str, Any]:
        return self.all[self.number - 1]

    @property
    def others(self) -> list[int]:
        """The numbers of the other tracks that ffmpeg can decode."""
        known = (number for number, each in enumerate(self.all, 1) if "codec_name" in each)
        return [number for number in known if number != self.number]

    @property
    def demuxer(self) -> str:
        return self.probe["format"]["format_name"].partition(",")[0]

    @property
    def is_broadcast(self) -> bool:
        """Its clock may start anywhere, and jump. ffmpeg counts from 0 and smooths the jumps."""
        return self.demuxer in ("mpegts", "mpeg")

    @property
    def has_video(self) -> bool:
        return any(map(is_video, self.probe["streams"]))


class Process(subprocess.Popen[bytes]):
    """It is killed, if it still runs, when `cleanup` closes."""

    def __init__(self, command: list[str], cleanup: ExitStack, **pipes: int) -> None:
        program, *arguments = command
        if not (path := shutil.which(program)):
            raise BayesdenError(f"this format needs ffmpeg, and {program} is not on PATH", _INSTALL)
        self._log = scratch_file(cleanup)
        streams: dict[str, Any] = dict.fromkeys(("stdin", "stdout"), subprocess.DEVNULL) | pipes
        # In a session of its own, Ctrl-C does not end it before we have decided to. With our
        # signals, a file that grows too large is an error that it can name.
        apart: dict[str, Any] = {"start_new_session": True, "restore_signals": False}
        super().__init__([path, "-v", "error", *arguments], 0, stderr=self._log, **apart, **streams)
        cleanup.enter_context(self)
        cleanup.callback(self.kill)

    def finish(self, problem: str) -> str:
        """Its first complaint, if any. If it has failed, that is raised, after `problem`."""
        status = self.wait()
        self._log.seek(0)
        lines = (line.decode(errors="replace").strip() for line in self._log)
        line = next(lines, "")
        # Before version 6, it ends with status 0 if the disk fills up during the last write.
        if unfinished := next(filter(_UNFINISHED.match, chain([line], lines)), None):
            status, line = 1, unfinished.rpartition(": ")[2]
        if "not on whitelist" in line:
            line = "it is a playlist, or no recording"
        complaint = re.sub(r"^(\[[^]]* @ \w+\] |file:.*: )+", "", line).strip().rstrip(".")
        if status:
            raise BayesdenError(f"{problem}: {complaint or f'its status is {status}'}")
        return complaint


def is_cover(stream: dict[str, Any]) -> bool:
    return bool(stream["disposition"].get("attached_pic"))


def is_video(stream: dict[str, Any]) -> bool:
    return stream.get("codec_type") == "video" and not is_cover(stream)


def reading(path: str) -> list[str]:
    return [*NO_GUESSED_LAYOUT, *_ONLY_FILES, "-i", f"file:{path}"]


def output_of(command: list[str], problem: str) -> bytes:
    with ExitStack() as cleanup:
        running = Process(command, cleanup, stdout=subprocess.PIPE)
        output = running.communicate()[0]
        running.finish(problem)
    return output


def probe(path: str, *options: str) -> dict[str, Any]:
    command = ["ffprobe", *options, "-of", "json", *_ONLY_FILES, f"file:{path}"]
    return json.loads(output_of(command, "ffmpeg cannot read it").decode(errors="replace"))


def scratch_folder(cleanup: ExitStack) -> str:
    """For the files that ffmpeg needs by name."""
    return cleanup.enter_context(tempfile.TemporaryDirectory(prefix="bayesden-"))
