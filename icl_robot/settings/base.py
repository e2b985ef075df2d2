"""The base of every group of settings, and its error messages."""

import json
import reprlib
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    model_validator,
)

from icl_robot.errors import UserError, suggest

MAX_JSON_BYTES = 100_000_000
_NUMBERS = (int, float, int | None, float | None)


class Settings(BaseModel):
    """One typed definition that serves YAML files, the command line and ROS parameters.

    The docstring under a field is its description.
    """

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        use_attribute_docstrings=True,
        defer_build=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, values: Any) -> Any:
        if not isinstance(values, Mapping):
            return values
        checked = dict(values)
        for key, value in values.items():
            field = cls.model_fields.get(key)
            if field is None:
                raise ValueError(f"unknown key {key!r}. {suggest(str(key), cls.model_fields)}")
            if field.annotation in _NUMBERS and isinstance(value, bool):
                raise ValueError(f"{key} is {str(value).lower()}, but should be a number")
            if field.annotation in _NUMBERS and isinstance(value, str) and "e" in value.lower():
                with suppress(ValueError):  # a quoted '2e6' is a whole number too
                    checked[key] = float(value)
        return checked


S = TypeVar("S", bound=BaseModel)


def parse(kind: type[S], values: Any, source: object, folder: Path | None = None) -> S:
    """Check `values`. Errors name `source`, and relative paths start at `folder`."""
    try:
        return kind.model_validate(values, context={"folder": folder})
    except ValidationError as error:
        first = error.errors()[0]
        first["loc"] = _as_written(first["loc"], values)
        raise UserError(f"{source}: {_describe(first)}") from None


def parse_json(kind: type[S], text: str | bytes, source: object) -> S:
    if len(text) > MAX_JSON_BYTES:
        raise UserError(f"{source} is over the limit of {MAX_JSON_BYTES:,} bytes. Fix its source.")
    try:
        return kind.model_validate(json.loads(text))
    except ValidationError as error:
        raise UserError(f"{source}: {_describe(error.errors()[0])}") from None
    except json.JSONDecodeError as error:
        problem = f"{error.msg}, at character {error.pos + 1}"
        raise UserError(f"{source} is not valid JSON: {problem}.") from None
    except (ValueError, RecursionError) as error:
        raise UserError(f"{source} is not valid JSON: {error}.") from None


def as_parameters(settings: BaseModel, defaults: bool = True) -> dict[str, Any]:
    """Booleans, numbers and strings, which ROS can carry. Whatever is nested becomes JSON."""
    return {
        name: json.dumps(value, ensure_ascii=False) if isinstance(value, list | dict) else value
        for name, value in settings.model_dump(
            mode="json", exclude_none=True, exclude_defaults=not defaults
        ).items()
    }


def changed(settings: S, source: object = "the command line", **changes: Any) -> S:
    """A checked copy of `settings` with those of the changes that are not None."""
    given = {key: value for key, value in changes.items() if value is not None}
    return parse(type(settings), {**dict(settings), **given}, source)


def _as_written(place: tuple[int | str, ...], values: Any) -> tuple[int | str, ...]:
    """An error's place, less what pydantic adds for a union's member or a shorthand."""
    kept = []
    for count, part in enumerate(place, 1):
        is_list = isinstance(values, list | tuple) and isinstance(part, int) and part < len(values)
        if is_list or (isinstance(values, Mapping) and part in values):
            values = values[part]
        elif count < len(place) or not isinstance(values, Mapping | list | tuple):
            continue
        kept.append(part)
    return tuple(kept)


def _describe(error: Mapping[str, Any]) -> str:
    place = ".".join(str(part) for part in error["loc"])
    if error["type"] == "missing":
        return f"{place} is missing. Add it."
    if error["type"] == "value_error":
        return f"{place}: {error['ctx']['error']}" if place else str(error["ctx"]["error"])
    expected = error["msg"].replace("Input should", "should")
    if error["type"] == "model_type":
        expected = "should hold lines of the form 'key: value'"
    value = "empty" if error["input"] is None else reprlib.repr(error["input"])
    return f"{place or 'the content'} is {value}, but {expected}."


def folder_of(info: ValidationInfo) -> Path:
    """The folder of the file being read, or else the working directory."""
    return (info.context or {}).get("folder") or Path.cwd()


def anchored(path: str | Path, folder: Path | None = None) -> Path:
    """A path as a user wrote it: from a home, or from `folder` or the working directory."""
    try:
        return (folder or Path.cwd()) / Path(path).expanduser()
    except RuntimeError:
        raise UserError(
            f"{path} starts with the home directory of an unknown user. Give the full path."
        ) from None


def _anchored(path: Path, info: ValidationInfo) -> Path:
    return anchored(path, folder_of(info))


UserPath = Annotated[Path, AfterValidator(_anchored)]
"""A path that may start with `~` or be relative to the file that names it."""

Seed = Annotated[int, Field(ge=0, lt=2**32)]

VersionOne = Annotated[Literal[1], BeforeValidator(lambda value: 1 if value == "1" else value)]
"""The format version of a file that users write, quoted or not."""
