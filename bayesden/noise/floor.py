"""The noise floor of a stream, followed through time with a bounded look-ahead."""

from collections import deque
from collections.abc import Iterable, Iterator

import numpy as np

from bayesden.arrays import Block, Floats
from bayesden.noise.steady import steady_noise
from bayesden.noise.survey import survey_at
from bayesden.spectral.bins import Spectrum
from bayesden.spectral.parallel import ordered_map
from bayesden.spectral.stream import segments

SPAN_SECONDS = 4.0
SPAN_SAMPLES = 1 << 19
WINDOW_SECONDS = 20.0
AHEAD_SAMPLES = 1 << 22


class FloorTracker:
    """Passes a stream through, late enough to know the noise around each sample it lets out."""

    def __init__(self, rate: float, channels: int, linked: bool) -> None:
        self._survey = survey_at(rate)
        self._linked = linked
        hop = self._survey.hop
        self._span = hop * max(1, int(min(SPAN_SECONDS * rate, SPAN_SAMPLES / channels) / hop))
        self._window = max(3, round(WINDOW_SECONDS * rate / self._span))
        self._ahead = max(1, min(self._window // 2, AHEAD_SAMPLES // (channels * self._span)))
        self._floors: deque[tuple[int, Spectrum]] = deque()

    def watch(self, blocks: Iterable[Block], threads: int = 1) -> Iterator[Block]:
        held: deque[Block] = deque()
        window: deque[Floats] = deque(maxlen=self._window)
        end = 0

        def release() -> Block:
            nonlocal end
            cells = np.concatenate(window, axis=2)
            floor = [steady_noise(group, self._survey) for group in cells.swapaxes(0, 1)]
            end += held[0].shape[1]
            self._floors.append((end, Spectrum(self._survey.centres, np.stack(floor))))
            return held.popleft()

        for span, cells in ordered_map(self._surveyed, segments(blocks, self._span), threads):
            held.append(span)
            window.append(cells)
            if len(held) > self._ahead:
                yield release()
        while held:
            yield release()

    def at(self, position: int) -> Spectrum:
        """The noise at a sample that `watch` has let out. Positions must not go back."""
        while self._floors[0][0] <= position:
            self._floors.popleft()
        return self._floors[0][1]

    def _surveyed(self, span: Block) -> tuple[Block, Floats]:
        return span, self._survey.cells(span, self._linked)
