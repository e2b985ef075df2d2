"""Serialises a NamedTuple as a Float64MultiArray, by the types of its fields.

The array holds the protocol's version, then the fields of fixed size in their order, then the
lengths of all but the last field of variable size, and then those fields. `data_offset` is where
they start, or with no such field, where the leading integers end.
"""

from collections.abc import Callable, Sequence
from enum import IntEnum
from typing import Any, Generic, TypeVar, get_args, get_origin, get_type_hints

import numpy as np
from numpy.typing import NDArray

from icl_robot.errors import UserError

VERSION = 1
Numbers = Sequence[float] | NDArray[np.float64]
"""The `data` of a Float64MultiArray, as rclpy or a bag reader gives it."""

M = TypeVar("M", bound=tuple[Any, ...])


class Codec(Generic[M]):
    """Generates its two functions once, as `dataclasses` does, since some run for every report.

    Args:
        what: How an error names such a message.
        added: How many of the last elements are missing from a bag of 0.1.0. They read as 0.
        types: Replaces the annotations of these fields.
    """

    def __init__(self, kind: type[M], what: str, added: int = 0, **types: Any):
        self._what, self._added = what, added
        self._elements = ["VERSION"]
        """The source code that takes each element of the fixed part from a message `m`."""
        self._whole = 1
        """How many of those, from the first on, are whole numbers."""
        self._variable: list[str] = []
        self._names: dict[str, Any] = {"VERSION": VERSION, "np": np}
        read = self._lay_out(kind, "m", types)
        self._fixed = len(self._elements)
        self._elements += [f"len({each})" for each in self._variable[:-1]]
        write = f"({', '.join(self._elements)},)"
        if "array" in self._names:
            write = f"np.concatenate([np.array({write}, np.float64), {', '.join(self._variable)}])"
        elif self._variable:
            write = " + ".join([write, *self._variable])
        offset = len(self._elements) if self._variable else self._whole
        self.pack: Callable[[M], tuple[Numbers, int]] = eval(
            f"lambda m: ({write}, {offset})", self._names
        )
        """The array's data and data_offset."""
        self._read: Callable[..., M] = eval(f"lambda fixed, variable: {read}", self._names)

    def unpack(self, data: Numbers, offset: int) -> M:
        """Raises UserError for an array that is malformed, or of another version."""
        what, size = self._what, len(self._elements)
        fixed = list(map(float, data[:size]))
        if fixed and fixed[0] != VERSION:
            raise UserError(
                f"{what} starts with {fixed[0]:g}, where the protocol version {VERSION} belongs. "
                "See docs/protocol.md, and run one release of icl_robot everywhere."
            )
        if not (size if self._variable else self._whole) <= offset <= len(data):
            raise UserError(
                f"{what} has {len(data)} elements and data_offset {offset}, which leaves no room "
                "for its header. See docs/protocol.md."
            )
        if not self._variable and len(data) != size:
            if len(data) != size - self._added:
                raise UserError(f"{what} has {len(data)} elements, not {size}.")
            fixed += [0.0] * self._added
        whole = fixed[: self._whole] + fixed[self._fixed :]
        if not all(map(float.is_integer, whole)) or not -1 <= min(whole) <= max(whole) < 2**53:
            raise UserError(f"{what} has the header {whole}, which should be whole numbers.")
        variable = []
        for length in map(int, fixed[self._fixed :]):
            if not 0 <= length <= len(data) - offset:
                raise UserError(f"{what} has {len(data)} elements, fewer than its header says.")
            variable.append(data[offset : (offset := offset + length)])
        try:
            return self._read(fixed, [*variable, data[offset:]])
        except (ValueError, OverflowError) as error:
            raise UserError(
                f"{what} has the header {fixed}: {error}. Run one release of icl_robot everywhere."
            ) from None

    def _lay_out(self, kind: Any, value: str, types: dict[str, Any] | None = None) -> str:
        """Give `value` its place in the array. Returns the source code that reads it back."""
        if (array := kind == NDArray[Any]) or ... in get_args(kind):
            self._variable.append(value)
            part = f"variable[{len(self._variable) - 1}]"
            if array:
                self._names["array"] = np.asarray
            return f"array({part}, np.float64)" if array else f"tuple(map(float, {part}))"
        if get_origin(kind) is tuple:
            parts = enumerate(get_args(kind))
            return f"({', '.join(self._lay_out(each, f'{value}[{i}]') for i, each in parts)},)"
        self._names[name := kind.__name__] = kind
        if issubclass(kind, tuple) or kind is complex:
            hints = {"real": float, "imag": float} if kind is complex else get_type_hints(kind)
            fields = (hints | (types or {})).items()
            return f"{name}({', '.join(self._lay_out(t, f'{value}.{n}') for n, t in fields)})"
        at = len(self._elements)
        self._elements.append(value)
        if kind is float:
            return f"fixed[{at}]"
        assert kind in (int, bool) or issubclass(kind, IntEnum), kind
        self._whole += self._whole == at
        return f"{name}(fixed[{at}])"
