"""What every detector answers with."""

from typing import Any, NamedTuple

from numpy.typing import NDArray

LEVELS = 250  # a stored byte is a probability times this
# Under this probability both scores are stored as 0: their noise would be most of a run's size.
FLOOR = 0.02


class Scores(NamedTuple):
    """(pairs, rows, columns) bytes."""

    probability: NDArray[Any]
    uncertainty: NDArray[Any]
    built: NDArray[Any] | None = None  # 1 where the later date looks more like a building
