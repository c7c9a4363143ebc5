"""What every detector answers with."""

from typing import Any, NamedTuple

from numpy.typing import NDArray

LEVELS = 250  # a stored byte is a probability times this


class Scores(NamedTuple):
    """(pairs, rows, columns) bytes."""

    probability: NDArray[Any]
    uncertainty: NDArray[Any]
    built: NDArray[Any] | None = None  # 1 where the later date looks more like a building
