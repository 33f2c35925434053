"""The geometry of a chart over time. templates/chart.html draws it as SVG, with no script."""

import math
from bisect import bisect_right
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, pairwise

LEFT, RIGHT = 58, 12
# About what a character of a label takes, which is all that keeps labels apart.
LETTER = 7


@dataclass(frozen=True)
class Scale:
    place: Callable[[float], float]
    ticks: list[tuple[float, str]]


@dataclass(frozen=True)
class TimeAxis:
    """Straight between its knots, so that a long wait can take little room."""

    times: Sequence[float]
    places: Sequence[float]

    @classmethod
    def over(
        cls,
        times: Iterable[float],
        width: int,
        room: Callable[[float, float], float] = lambda start, end: end - start,
    ) -> "TimeAxis":
        """`room` says how many seconds' worth the gap between two of `times` gets."""
        knots = sorted(set(times))
        knots += [knots[0] + 1] * (len(knots) == 1)
        sums = [0, *accumulate(room(start, end) for start, end in pairwise(knots))]
        return cls(knots, [LEFT + (width - LEFT - RIGHT) * it / sums[-1] for it in sums])

    def place(self, time: float) -> float:
        return round(_between(self.times, self.places, time), 1)

    def slices(self, count: int) -> list[tuple[float, float]]:
        """Stretches of time that are equally wide on the chart."""
        step = (self.places[-1] - LEFT) / count
        edges = (_between(self.places, self.times, LEFT + n * step) for n in range(count + 1))
        return list(pairwise(edges))


@dataclass
class Chart:
    label: str
    width: int
    top: float
    bottom: float
    y: Scale
    x: TimeAxis
    x_ticks: list[tuple[float, str]] = field(default_factory=list)
    # Each has a CSS class first.
    lines: list[tuple[str, str]] = field(default_factory=list)
    bands: list[tuple[str, float, float, str]] = field(default_factory=list)
    rule: tuple[float, str] | None = None
    marks: list[tuple[float, int, bool, str]] = field(default_factory=list)
    strips: list[tuple[str, list[tuple[str, float, float]]]] = field(default_factory=list)
    left: int = LEFT
    right: int = RIGHT

    def add_line(self, style: str, points: Iterable[tuple[float, float | None]]) -> None:
        """It breaks where a value is None: unknown is not drawn as anything."""
        path, drawing = [], False
        for time, value in points:
            if value is not None:
                at = f"{self.x.place(time)} {self.y.place(value):.1f}"
                path.append(f"L{at}" if drawing else f"M{at}h0")
            drawing = value is not None
        self.lines.append((style, "".join(path)))

    def add_band(self, style: str, start: float, end: float, label: str) -> None:
        self.bands.append((style, *self._stretch(start, end), label))

    def add_strip(self, label: str, stretches: Iterable[tuple[str, float, float]]) -> None:
        joined: list[tuple[str, float, float]] = []
        for style, start, end in stretches:
            if joined and joined[-1][0] == style and joined[-1][2] >= start:
                start = joined.pop()[1]
            joined.append((style, start, end))
        self.strips.append((label, [(style, *self._stretch(a, b)) for style, a, b in joined]))

    def add_marks(self, marks: Iterable[tuple[float, str]], rows: int) -> None:
        """Each label takes the lowest row in which it covers no other."""
        ends = [-math.inf] * rows
        for time, text in sorted(marks):
            x, length = self.x.place(time), LETTER * len(text) + 8
            flipped = x + length > self.width
            start = x - length * flipped
            free = (row for row in range(rows) if ends[row] < start)
            row = next(free, ends.index(min(ends)))
            ends[row] = start + length
            self.marks.append((x, row, flipped, text))

    def add_ticks(self, ticks: Iterable[tuple[float, str]], apart: float = 60) -> None:
        for time, text in ticks:
            if not self.x_ticks or self.x.place(time) - self.x_ticks[-1][0] >= apart:
                self.x_ticks.append((self.x.place(time), text))

    def _stretch(self, start: float, end: float) -> tuple[float, float]:
        return self.x.place(start), round(max(1, self.x.place(end) - self.x.place(start)), 1)


def seconds_scale(values: Sequence[float], top: float, bottom: float) -> Scale:
    """Logarithmic: a fault can be a thousand times slower than health."""
    low = math.floor(math.log10(max(min(values), 1e-3)))
    high = max(math.log10(max(*values, 1e-3) * 2.2), low + 1)

    def place(value: float) -> float:
        return bottom - (bottom - top) * (math.log10(max(value, 1e-3)) - low) / (high - low)

    powers = (10.0**power for power in range(low, math.floor(high) + 1))
    return Scale(place, [(round(place(it), 1), duration(it)) for it in powers])


def linear_scale(most: float, top: float, bottom: float, unit: str = "") -> Scale:
    half = round_step(most / 2)

    def place(value: float) -> float:
        return bottom - (bottom - top) * value / (2 * half)

    return Scale(place, [(round(place(it), 1), f"{it:g}{unit}") for it in (0, half, 2 * half)])


def round_step(least: float) -> float:
    """The smallest round number that is at least this."""
    power = 10.0 ** math.floor(math.log10(least))
    return next(power * it for it in (1, 2, 2.5, 5, 10) if power * it >= least)


def duration(seconds: float) -> str:
    if seconds < 1:
        return f"{seconds * 1000:.0f} ms"
    if seconds >= 3 * 3600:
        return f"{seconds / 3600:.0f} h" if seconds < 2 * 86400 else f"{seconds / 86400:.0f} days"
    return f"{seconds:.3g} s" if seconds < 120 else f"{seconds / 60:.0f} min"


def _between(xs: Sequence[float], ys: Sequence[float], x: float) -> float:
    x = min(max(x, xs[0]), xs[-1])
    at = min(bisect_right(xs, x), len(xs) - 1)
    return ys[at - 1] + (ys[at] - ys[at - 1]) * (x - xs[at - 1]) / (xs[at] - xs[at - 1])
