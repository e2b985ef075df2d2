"""A user's torch module, named by import path, as the actor's layers of `dense`."""

from collections.abc import Callable
from typing import Any

import torch
from pydantic import Field
from torch import nn

from icl_robot.errors import UserError
from icl_robot.games.base import Game
from icl_robot.training.networks import dense


class Options(dense.Options):
    args: dict[str, Any] = Field(default_factory=dict)
    """Keyword arguments for the module, after the number of its inputs."""


class Network(dense.Network):
    options: Options

    def __init__(self, make: Callable[..., Any], game: Game, agent: int, options: Options):
        self._make = make
        super().__init__(game, agent, options)

    def make_body(self) -> tuple[nn.Module, int]:
        try:
            body = self._make(self.inputs, **self.options.args)
            _, width = body.eval()(torch.zeros(2, self.inputs)).shape
        except (TypeError, ValueError, AttributeError, RuntimeError) as error:
            raise UserError(
                f"The network should be made as Network({self.inputs}, **args), and be a torch "
                f"module from (batch, {self.inputs}) to (batch, any width), but: {error}"
            ) from None
        return body, width
