"""Names a game, a network or a learning rule, and carries options that it checks itself."""

from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, PrivateAttr, model_validator

from icl_robot.settings.shipped import find_config
from icl_robot.settings.yaml_file import load


class Choice(BaseModel):
    """A bare name such as `coin`, or a name with options: `{name: coin, moves: 12}`."""

    model_config = ConfigDict(frozen=True, extra="allow", defer_build=True)

    name: str
    _folder: Path | None = PrivateAttr(None)

    @model_validator(mode="before")
    @classmethod
    def _bare_name(cls, value: Any) -> Any:
        return {"name": value} if isinstance(value, str) else value

    def model_post_init(self, context: Any, /) -> None:
        self._folder = (context or {}).get("folder")

    @property
    def options(self) -> dict[str, Any]:
        return dict(self.model_extra or {})

    @property
    def folder(self) -> Path | None:
        """Where the file that made this choice lies, for paths among the options."""
        return self._folder

    @property
    def imported(self) -> bool:
        """Whether the name is an import path."""
        return "." in self.name or ":" in self.name


class _NamesAGame(BaseModel):
    model_config = ConfigDict(defer_build=True)

    game: Choice


def game_of(config: str) -> Choice:
    """The game of a training config or a scenario."""
    return load(_NamesAGame, find_config(config)).game
