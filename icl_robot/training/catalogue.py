"""Finds the network and the learning rule that a config names."""

import pkgutil
from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any, NamedTuple

import torch
from pydantic import Field
from torch import nn

from icl_robot.errors import UserError, suggest
from icl_robot.games.base import Game
from icl_robot.games.imported import FOLDER_KEY, Importer, folder_of
from icl_robot.settings.base import parse
from icl_robot.settings.choice import Choice
from icl_robot.training.networks import dense

_USUAL_NAMES = {
    "mappo": "the rule ppo with `network: {name: dense, critic: central}`",
    "ippo": "ppo", "mlp": "dense", "gru": "recurrent", "lstm": "recurrent", "rnn": "recurrent",
    "gamma": "discount", "gae_lambda": "trace", "n_steps": "segment", "ent_coef": "entropy",
    "lr": "learning_rate", "n_epochs": "epochs", "clip_range": "clip",
}  # fmt: skip
"""What other trainers call our networks, rules and options. They are only for error messages."""


class _UserOptions(dense.Options):
    args: dict[str, Any] = Field(default_factory=dict)
    """Keyword arguments for the module, after the number of its inputs."""


class _UserNetwork(dense.Network):
    """`dense`, with a user's torch module in place of the actor's hidden layers."""

    options: _UserOptions

    def __init__(self, make: Callable[..., Any], game: Game, agent: int, options: _UserOptions):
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


class Found(NamedTuple):
    make: Callable[..., Any]
    """The network's class, or the rule's learner."""
    options: Any
    spelled: Choice
    """The choice with every option given, so that it outlives changes of defaults."""


def look_up(kind: str, choice: Choice) -> Found:
    """A `network` or a `rule`, with its options checked."""
    given, origin = choice.options, {}
    make: Callable[..., Any]
    if kind == "network" and choice.imported:
        importer = Importer(folder_of(choice))
        make = partial(_UserNetwork, importer.maker(choice.name))
        schema, origin = _UserOptions, importer.origin
        given.pop(FOLDER_KEY, None)
    else:
        package = import_module(f"icl_robot.training.{kind}s")
        names = [module.name for module in pkgutil.iter_modules(package.__path__)]
        if choice.name not in names:
            own = " One of your own is named as module:name." * (kind == "network")
            usual = _USUAL_NAMES.get(choice.name)
            hint = f"Use {usual}." if usual else suggest(choice.name, names)
            raise UserError(f"There is no {kind} {choice.name!r}. {hint}{own}")
        module = import_module(f"{package.__name__}.{choice.name}")
        make, schema = module.Network if kind == "network" else module.Learner, module.Options
    for name in given:
        if (ours := _USUAL_NAMES.get(name)) in schema.model_fields:
            raise UserError(f"{kind} {choice.name}: unknown key {name!r}. Here it is {ours!r}.")
    options = parse(schema, given, f"{kind} {choice.name}", choice.folder)
    return Found(
        make, options, Choice(name=choice.name, **origin, **options.model_dump(mode="json"))
    )
