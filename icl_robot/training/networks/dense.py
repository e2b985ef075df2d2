"""An MLP actor-critic on the normalised observation, for any game and any action space."""

from itertools import pairwise
from typing import Any, Literal

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import Field
from torch import Tensor, nn
from torch.nn.functional import one_hot

from icl_robot.estimator import Floats
from icl_robot.games.actions import Box
from icl_robot.games.base import Game, Ints
from icl_robot.settings.base import Settings
from icl_robot.training.network import ActorCritic, Heads
from icl_robot.training.normaliser import Normaliser

ACTIVATIONS = {"silu": nn.SiLU, "relu": nn.ReLU, "tanh": nn.Tanh}
SMALL_TEAM = 3
FIRST_LOG_STD = -0.5
"""Of a vector's elements, in halves of their ranges."""
RETURNS_FORGETTING = 0.98
"""Returns grow as the policy learns, so each update fades their earlier moments by this."""


class Options(Settings):
    width: int = Field(64, ge=1, le=4096)
    layers: int = Field(2, ge=1, le=16)
    activation: Literal["silu", "relu", "tanh"] = "silu"
    normalise: bool = True
    """Scale observations and returns by running means and deviations, and not by their bounds."""
    agent_id: bool | None = None
    """Tell agents with the same role which of them each is. By default only in a game that steps
    all agents at once: elsewhere they would learn the order of turns, which robots do not keep."""
    per_agent: bool | None = None
    """Give each of them hidden layers of its own, in the one policy file. By default in a team of
    up to SMALL_TEAM. Shared layers learn from more data, but are slow to specialise."""
    critic: Literal["separate", "shared", "central"] = "separate"
    """Its own MLP, the actor's layers, or its own MLP on all agents' observations (MAPPO)."""


class Network(ActorCritic):
    """Its inputs are the observation, then the goal and the agent's index, both one-hot."""

    def __init__(self, game: Game, agent: int, options: Options):
        super().__init__(role := game.roles[agent])
        self.options = options
        team = [index for index, each in enumerate(game.roles) if each.layout == role.layout]
        wanted = game.joint if options.agent_id is None else options.agent_id
        told_apart = wanted and len(team) > 1 and not game.sensors
        self.agent_count = game.agents if told_apart else 0
        per_agent = len(team) <= SMALL_TEAM if options.per_agent is None else options.per_agent
        bounds = self.encoded_bounds()
        first = bounds.shape[1] + len(role.goals)
        self.id_inputs = [first + each for each in team] if per_agent and self.agent_count else []
        """With layers for each agent, the input that is 1 for each."""
        self.inputs = first + self.agent_count
        self.observed = Normaliser(bounds)
        if game.outcome_field:
            self.observed.ignore(role.span(game.outcome_field))  # a label, whose size means nothing
        self.returns = Normaliser(np.array([[-1.0], [1.0]]), RETURNS_FORGETTING)
        self.everyone = None
        if options.critic == "central":
            self.everyone = Normaliser(np.hstack([each.bounds for each in game.roles]))

        self.body, width = self.make_body()
        space = role.action_space
        self.heads = Heads(width, space.score_size("argmax"))
        self.gaussian = _Gaussian(space) if isinstance(space, Box) else None
        self.critic = None
        if options.critic != "shared":
            others = len(self.everyone.centre) if self.everyone else 0
            layers = self.layers(self.inputs + others + self.state_size)
            self.critic = nn.Sequential(layers, nn.Linear(options.width, 1))
        if options.normalise:
            for each in self._value_head():
                nn.init.zeros_(each)  # so that until the first reward no move seems better

    def encode(self, observations: Tensor) -> Tensor:
        """What the normaliser takes. A network for one kind of observation overrides both."""
        return observations

    def encoded_bounds(self) -> Floats:
        return self.role.bounds

    def make_body(self) -> tuple[nn.Module, int]:
        """The actor's layers, and the width of their output."""
        return self.layers(self.inputs), self.options.width

    def layers(self, inputs: int) -> nn.Module:
        if self.id_inputs:
            return _PerAgent([self._stack(inputs) for _ in self.id_inputs], self.id_inputs)
        return self._stack(inputs)

    def _stack(self, inputs: int) -> nn.Module:
        options, layers = self.options, nn.Sequential()
        for sizes in pairwise([inputs, *[options.width] * options.layers]):
            layer = nn.Linear(*sizes)
            nn.init.orthogonal_(layer.weight)
            nn.init.zeros_(layer.bias)
            layers.extend([layer, ACTIVATIONS[options.activation]()])
        return layers

    def run_body(self, inputs: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        return self.body(inputs.flatten(0, 1)).unflatten(0, inputs.shape[:2]), state

    def normalisers(self) -> list[Normaliser]:
        every = [self.observed, self.returns, *([self.everyone] if self.everyone else [])]
        return every if self.options.normalise else []

    def use_moments(self, moments: list[Floats], keep_values: bool = False) -> None:
        """With `keep_values` the critic's last layer makes up for the change of its scale: PopArt
        (van Hasselt et al. 2016). Otherwise each new scale would change every prediction."""
        centre, gain = self.returns.centre.item(), self.returns.gain.item()
        super().use_moments(moments)
        if keep_values and moments:
            weight, bias = self._value_head()
            weight *= self.returns.gain / gain
            bias.copy_((bias / gain + centre - self.returns.centre) * self.returns.gain)

    def _value_head(self) -> tuple[Tensor, Tensor]:
        layer: Any = self.critic[-1] if self.critic else self.heads
        return layer.weight.detach()[-1:], layer.bias.detach()[-1:]

    def return_variance(self) -> float:
        return float(self.returns.moments[2])

    def note_returns(self, returns: Tensor) -> None:
        self.returns.note(returns[:, None])

    def read(self, game: Game, boards: Ints, agents: Ints) -> NDArray[Any]:
        parts = [game.observe_at(boards, agents)]
        if self.agent_count:
            parts.append(agents[:, None])
        if self.everyone:
            parts += [game.observe(agent)[boards] for agent in range(game.agents)]
        return np.concatenate(parts, axis=1, dtype=np.float32)

    def features(self, observations: Tensor, goals: Tensor) -> Tensor:
        size, seen = self.role.size, observations.float()
        parts = [self.observed(self.encode(seen[:, :size]))]
        if self.role.goals:
            parts.append(one_hot(goals, len(self.role.goals)).float())
        if self.agent_count:
            parts.append(one_hot(seen[:, size].long(), self.agent_count).float())
        if self.everyone and not torch.compiler.is_exporting():
            others = seen[:, size + bool(self.agent_count) :]
            parts += [self.everyone(others)] if others.shape[1] else []
        return torch.cat(parts, 1)

    def act(self, features: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        scores, _, _, state = self._actor(features, state)
        return scores, state

    def forward(self, features: Tensor, state: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        scores, values, hidden, state = self._actor(features, state)
        if self.critic:
            inputs = torch.cat([features, hidden.float()], -1) if self.state_size else features
            values = self.critic(inputs.flatten(0, 1)).float().view(features.shape[:2])
        return scores, self.returns.restore(values), state

    def _actor(self, features: Tensor, state: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        hidden, state = self.run_body(features[..., : self.inputs], state)
        with torch.autocast(hidden.device.type, enabled=False):  # a mean needs all its digits
            scores, values = self.heads.split(hidden.float())
        return self.gaussian(scores) if self.gaussian else scores, values, hidden, state


class _PerAgent(nn.Module):
    """Sends each row through the layers of the agent that it names."""

    def __init__(self, stacks: list[nn.Module], id_inputs: list[int]):
        super().__init__()
        self.stacks, self.id_inputs = nn.ModuleList(stacks), id_inputs

    def forward(self, inputs: Tensor) -> Tensor:
        if torch.compiler.is_exporting():  # a graph's shapes may not depend on its input's values
            pairs = zip(self.stacks, self.id_inputs, strict=True)
            return torch.stack([stack(inputs) * inputs[:, at, None] for stack, at in pairs]).sum(0)
        owners = inputs.detach()[:, self.id_inputs].argmax(1)
        order = owners.argsort(stable=True)
        parts = inputs.index_select(0, order).split(
            owners.bincount(minlength=len(self.stacks)).tolist()
        )
        outputs = torch.cat([stack(part) for stack, part in zip(self.stacks, parts, strict=True)])
        return outputs.index_select(0, order.argsort())


class _Gaussian(nn.Module):
    """Maps means around [-1, 1] to the bounds, and adds state-independent log deviations."""

    centre: Tensor
    radius: Tensor

    def __init__(self, space: Box):
        super().__init__()
        self.log_stds = nn.Parameter(torch.full(space.shape, FIRST_LOG_STD))
        self.register_buffer("centre", torch.tensor(space.centre).float(), persistent=False)
        radius = torch.tensor(space.radius).float()
        self.register_buffer("radius", radius.where(radius > 0, 1), persistent=False)

    def forward(self, means: Tensor) -> Tensor:
        log_stds = (self.log_stds + self.radius.log()).expand_as(means)
        return torch.cat([self.centre + self.radius * means, log_stds], -1)
