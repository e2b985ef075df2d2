"""Reads YAML as people write it."""

import re
from pathlib import Path
from typing import Any

import yaml

from icl_robot.errors import UserError
from icl_robot.settings.base import S, parse
from icl_robot.settings.files import read_bytes

MAX_BYTES = 1_000_000
_INT, _FLOAT = "tag:yaml.org,2002:int", "tag:yaml.org,2002:float"
_REPLACED = (_INT, _FLOAT, "tag:yaml.org,2002:timestamp", "tag:yaml.org,2002:value")


class _Loader(yaml.SafeLoader):
    """Refuses repeated keys, and reads `1e-3` as a number, `010` as ten and `1:30` as text."""

    def construct_document(self, node: yaml.Node) -> Any:
        # Aliases of aliases can make a short file stand for more than any memory holds.
        waiting = [node]
        for _ in range(MAX_BYTES):
            if not waiting:
                return super().construct_document(node)
            if not isinstance(inner := waiting.pop(), yaml.ScalarNode):
                pairs = isinstance(inner, yaml.MappingNode)
                waiting += [value for _, value in inner.value] if pairs else inner.value
        raise yaml.MarkedYAMLError(problem=f"its aliases stand for over {MAX_BYTES:,} values")

    def construct_object(self, node: yaml.Node, deep: bool = False) -> Any:
        """PyYAML's constructors fail in their own ways on a value that its tag does not suit."""
        try:
            return super().construct_object(node, deep)
        except (LookupError, AttributeError, TypeError, ValueError):
            tag = node.tag.rpartition(":")[2]
            problem = f"this value is not a valid {tag}"
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=node.start_mark) from None

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value if isinstance(node, yaml.MappingNode) else ():
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    problem = f"the key {key.value!r} is given twice; keep one"
                    raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
                seen.add(key.value)
        return super().construct_mapping(node, deep)


_Loader.yaml_implicit_resolvers = {
    first: [(tag, pattern) for tag, pattern in resolvers if tag not in _REPLACED]
    for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
}
for _tag, _pattern in (
    (_INT, r"[-+]?\d+(_\d+)*$"),
    (_FLOAT, r"[-+]?(\d+(_\d+)*\.?\d*|\.\d+)([eE][-+]?\d+)?$"),
):
    _Loader.add_implicit_resolver(_tag, re.compile(_pattern), list("-+.0123456789"))
_Loader.add_constructor(_INT, lambda _, node: int(node.value))


def parse_yaml(text: str | bytes, source: object) -> Any:
    try:
        return yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        place = f", line {mark.line + 1}, column {mark.column + 1}" if mark else ""
        unseen = mark and mark.buffer and "\xa0" in mark.buffer  # as web pages have, when copied
        hint = " It holds a no-break space, which YAML takes for a letter." if unseen else ""
        raise UserError(f"{source}{place}: not valid YAML: {error.problem}.{hint}") from None
    except yaml.reader.ReaderError as error:
        raise UserError(
            f"{source} is not UTF-8 text (at position {error.position}). Save it as UTF-8."
        ) from None
    except (RecursionError, ValueError) as error:
        raise UserError(f"{source}: not valid YAML: {error}.") from None


def read_yaml(path: Path) -> Any:
    return parse_yaml(read_bytes(path, MAX_BYTES), path)


def load(kind: type[S], path: Path) -> S:
    """Read and check a settings file."""
    return parse(kind, read_yaml(path), path, path.absolute().parent)
