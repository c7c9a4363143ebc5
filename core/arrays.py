"""The one array type that signatures use; docstrings give shapes."""

from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]
