"""The noise floor of a stream, followed through time with a bounded look-ahead."""

from collections import deque
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from bayesden.arrays import Block, Floats
from bayesden.dsp.bins import Spectrum
from bayesden.dsp.parallel import ordered_map
from bayesden.dsp.stream import Stream, segments
from bayesden.noise.steady import noise_ceiling, steady_noise
from bayesden.noise.survey import Cells, survey_at

# Times are counted in the survey's strides, each about a quarter of a second.
# The floor is one curve for a span of 4 s, and is judged from windows of 16 s.
SPAN_STRIDES = 16
WINDOW_STRIDES = 64
# A span is let out once this much more has been seen.
AHEAD_STRIDES = 32
# A short clip needs all the evidence it has. After this a thinned survey gives enough.
THOROUGH_STRIDES = 48
# With many channels or a high rate, spans and look-ahead shrink to this many samples in all.
SPAN_SAMPLES = 1 << 20
AHEAD_SAMPLES = 1 << 21
FEWEST_SPAN_STRIDES = 2
# A third adds to the memory of whoever reads the spans, which has threads of its own.
MOST_THREADS = 2
# Without new evidence the floor sinks by 3 dB a span, so that the noise does not pump.
FORGETTING = 0.5
# That holds only while this share of the bands is still loud enough to hide the old floor.
GOES_ON_SHARE = 0.9


class _Span(NamedTuple):
    samples: Block
    # For each group of channels: its cells, and the most that its noise can be in each band.
    cells: list[Cells]
    ceiling: Floats


class FloorTracker:
    """Passes a stream through, late enough to know the noise around each sample it lets out."""

    def __init__(self, stream: Stream, linked: bool) -> None:
        self._stream, channels = stream, stream.channels
        self.batch_bytes = SPAN_SAMPLES * stream.dtype.itemsize
        self._survey = survey_at(stream.rate)
        self._linked = linked
        self._shape = (1 if linked else channels, len(self._survey.widths))
        stride_samples = channels * self._survey.stride
        self._strides = max(FEWEST_SPAN_STRIDES, min(SPAN_STRIDES, SPAN_SAMPLES // stride_samples))
        self._batch = max(1, SPAN_SAMPLES // (self._strides * stride_samples))
        self._ahead = max(1, min(AHEAD_STRIDES, AHEAD_SAMPLES // stride_samples) // self._strides)
        # For each span that was let out: where it ends, and its floor.
        self._floors: deque[tuple[int, Spectrum]] = deque()

    def watch(self, threads: int = 1) -> Iterator[Block]:
        """The same samples in spans. Each further thread reads one more batch ahead."""
        end = 0
        floor = np.zeros(1)
        for (span, _, ceiling), estimates in self._judged_spans(self._stream.blocks(), threads):
            # Noise that was found stays likely through a spell of doubt, unless it has stopped.
            goes_on = (floor <= ceiling).mean(axis=1, keepdims=True) >= GOES_ON_SHARE
            remembered = floor * goes_on * FORGETTING ** (self._strides / SPAN_STRIDES)
            # Next to a fade or a change of noise, the window on one side is still undisturbed.
            found = np.maximum(estimates[0], estimates[-1])
            floor = np.minimum(np.maximum(found, remembered), ceiling)
            end += span.shape[1]
            self._floors.append((end, Spectrum(self._survey.centres, floor)))
            yield span

    def at(self, position: int) -> Spectrum:
        """The noise at a sample that `watch` has let out. Positions must not go back."""
        return self.between(position, position + 1)[0][1]

    def between(self, start: int, stop: int) -> list[tuple[int, Spectrum]]:
        """As `at`, for a range: each floor in turn, after the position where it ends."""
        while self._floors[0][0] <= start:
            self._floors.popleft()
        earlier = sum(end < stop for end, _ in self._floors)
        return list(islice(self._floors, earlier + 1))

    def _judged_spans(
        self, blocks: Iterable[Block], threads: int
    ) -> Iterator[tuple[_Span, deque[Floats]]]:
        """Each span with the estimates from the windows that hold it, in order."""
        held: deque[_Span] = deque()
        window: deque[list[Cells]] = deque(maxlen=WINDOW_STRIDES // self._strides)
        estimates: deque[Floats] = deque(maxlen=self._ahead + 1)
        batches, threads = self._batches(blocks), min(threads, MOST_THREADS)
        for spans in ordered_map(self._surveyed, batches, threads, piece_bytes=self.batch_bytes):
            windows = []
            for span in spans:
                window.append(span.cells)
                held.append(span)
                if len(held) > self._ahead:
                    windows.append(list(window))
            for estimate in self._estimates(windows) if windows else ():
                estimates.append(estimate)
                yield held.popleft(), estimates
        if held and not estimates:
            estimates.extend(self._estimates([list(window)]))
        while held:
            yield held.popleft(), estimates

    def _batches(self, blocks: Iterable[Block]) -> Iterator[tuple[list[Block], bool]]:
        """Spans to be surveyed alike, and whether thinly. None waits for more of the input."""
        arrived = 0

        def counted() -> Iterator[Block]:
            nonlocal arrived
            for block in blocks:
                arrived += block.shape[1]
                yield block

        length = self._strides * self._survey.stride
        thorough = -(-THOROUGH_STRIDES // self._strides)
        batch = []
        for count, span in enumerate(segments(counted(), length), 1):
            batch.append(span)
            if arrived < (count + 1) * length or count == thorough or len(batch) == self._batch:
                yield batch, count > thorough
                batch = []

    def _surveyed(self, batch: tuple[list[Block], bool]) -> list[_Span]:
        spans, thinned = batch
        cells = self._survey.cells(spans, self._linked, thinned)
        ceilings = noise_ceiling(cells, self._survey).reshape(-1, *self._shape)
        groups = self._shape[0]
        return [
            _Span(span, cells[at * groups : (at + 1) * groups], ceilings[at])
            for at, span in enumerate(spans)
        ]

    def _estimates(self, windows: list[list[list[Cells]]]) -> Floats:
        """(windows, groups, bands), from each window's spans' groups' cells."""
        stretches = [Cells.joined(group) for spans in windows for group in zip(*spans, strict=True)]
        return steady_noise(stretches, self._survey).reshape(-1, *self._shape)
