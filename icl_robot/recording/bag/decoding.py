"""Decodes messages of the standard types, and of any other whose definition a bag carries."""

import re
import struct
from collections import Counter
from collections.abc import Mapping
from typing import Any

import zstandard
from rosbags.serde import SerdeError
from rosbags.typesys import Stores, TypesysError, get_types_from_msg, get_typestore

from icl_robot.errors import UserError
from icl_robot.recording.bag.formats import unpacked

GARBLED = (ValueError, IndexError, AssertionError, struct.error, SerdeError, zstandard.ZstdError)
_TYPE = re.compile(r"[a-z]\w*/msg/[A-Z]\w*", re.ASCII)


class Decoder:
    def __init__(self, definitions: Mapping[str, str]):
        """`definitions` are by type, and may fill up while the bag is read."""
        self._store, self._definitions = get_typestore(Stores.ROS2_JAZZY), definitions
        self._unreadable: Counter[str] = Counter()
        self._first_problem = ""

    def decode(self, data: bytes, message_type: str) -> Any:
        """Raises one of GARBLED."""
        if message_type not in self._store.types:
            self._learn(message_type)
        return self._store.deserialize_cdr(unpacked(data), message_type)

    def note_unreadable(self, topic: str, error: Exception) -> None:
        self._unreadable[topic] += 1
        reason = str(error) if isinstance(error, UserError) else "It is not valid CDR."
        self._first_problem = self._first_problem or f"The first was on {topic}. {reason}"

    def losses(self) -> list[str]:
        count = self._unreadable.total()
        return [f"Unreadable messages: {count:,}. {self._first_problem}"] if count else []

    def _learn(self, message_type: str) -> None:
        unknown = UserError(
            f"The bag has no usable definition of its type {message_type}. Record it as MCAP."
        )
        if not (_TYPE.fullmatch(message_type) and self._definitions.get(message_type)):
            raise unknown
        try:
            found = get_types_from_msg(self._definitions[message_type], message_type)
            # rosbags makes Python classes of them, so nothing but plain names may get there.
            new: Any = {
                name: ([], fields)
                for name, (_, fields) in found.items()
                if name not in self._store.types
            }
            names = (name for _, fields in new.values() for name, _ in fields)
            if not (all(map(_TYPE.fullmatch, new)) and all(map(str.isidentifier, names))):
                raise unknown
            self._store.register(new)
            self._store.get_msgdef(message_type)
        except (TypesysError, KeyError, SyntaxError, RecursionError):
            self._store.types.pop(message_type, None)
            raise unknown from None
