"""For a robot that drives to a goal by its lidar: dense layers, and optionally a GRU."""

import math
from typing import Literal

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn

from icl_robot.errors import UserError
from icl_robot.estimator import Floats
from icl_robot.games.base import Game
from icl_robot.sensing.description import ScanTerm
from icl_robot.training.network import working_type
from icl_robot.training.networks import dense
from icl_robot.training.networks.recurrent import Gru

NEAREST_SHARE = 0.03
"""Of the lidar's range. It is added to each distance, so that its logarithm stays bounded."""
TOWARDS_GOAL = 10
"""How many sectors to each side of the goal are repeated."""
MOMENTS_STRIDE = 7


class Options(dense.Options):
    width: int = Field(128, ge=1, le=4096)
    layers: int = Field(3, ge=2, le=16)
    memory: int = Field(0, ge=0, le=4096)
    """The size of the GRU, which the last layer reads beside the one before. 0 is none."""
    critic: Literal["separate", "shared"] = "shared"


class Network(dense.Network):
    """It reads the logarithms of distances, and the sectors around the goal's bearing once more.

    From those a dense layer sees at once whether the way is free, wherever the goal lies.
    """

    options: Options

    def __init__(self, game: Game, agent: int, options: Options):
        scan = game.sensors.terms[0] if game.sensors else None
        if not isinstance(scan, ScanTerm):
            raise UserError(
                f"The network lidar needs a lidar, and {game.name} has none. Use dense."
            )
        self._scan = scan
        super().__init__(game, agent, options)
        self.observed.stride = MOMENTS_STRIDE

    def encoded_bounds(self) -> Floats:
        return np.repeat([[-3.0], [3.0]], self.role.size + 2 * TOWARDS_GOAL + 3, axis=1)

    def encode(self, observations: Tensor) -> Tensor:
        scan, count = self._scan, self._scan.history * self._scan.beams
        distances = observations[:, : count + 1].clamp(0.0, scan.max_m)  # the scans' and the goal's
        logs = (distances * (1 / scan.max_m) + NEAREST_SHARE).log()
        newest, bearing = (
            logs[:, count - scan.beams : count],
            self.field(observations, "goal_bearing"),
        )
        first_rad, last_rad = map(math.radians, scan.angles_deg)
        step_rad = (last_rad - first_rad) / (scan.beams - 1)
        around = math.isclose(step_rad * scan.beams, math.tau)
        # Interpolated, so that the output does not jump as the goal passes from sector to sector.
        place = (bearing - first_rad) / step_rad + 2 * scan.beams * around
        sectors = place.floor().long() + torch.arange(-TOWARDS_GOAL, TOWARDS_GOAL + 2).to(
            place.device
        )
        near = newest.gather(
            1, sectors % scan.beams if around else sectors.clamp(0, scan.beams - 1)
        )
        towards = near[:, :-1] + (place - place.floor()) * (near[:, 1:] - near[:, :-1])
        return torch.cat(
            [logs, observations[:, count + 1 :], towards, bearing.cos(), bearing.sin()], 1
        )

    def features(self, observations: Tensor, goals: Tensor) -> Tensor:
        return super().features(observations, goals).to(working_type(observations))

    def make_body(self) -> tuple[nn.Module, int]:
        width, self.state_size = self.options.width, self.options.memory
        layers = self.layers(self.inputs)
        if not self.state_size:
            return layers, width
        assert isinstance(layers, nn.Sequential)
        self.last, self.activation, self.gru = layers[-2], layers[-1], Gru(self.state_size)
        self.to_gru = nn.Linear(width, 3 * self.state_size)
        self.from_gru = nn.Linear(self.state_size, width, bias=False)
        return layers[:-2], width

    def run_body(self, inputs: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        """In bfloat16 torch compiles a product for each new shape, and the batch shrinks with each
        robot that finishes. Padding it to one of a few sizes saves a third of training's time."""
        if inputs.dtype == torch.float32:
            return self._run_layers(inputs, state)
        count = inputs.shape[1]
        spare = -count % 2 ** max(count.bit_length() - 5, 4)
        padded = (nn.functional.pad(each, (0, 0, 0, spare)) for each in (inputs, state))
        hidden, state = self._run_layers(*padded)
        return hidden[:, :count], state[:count]

    def _run_layers(self, inputs: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        hidden, _ = super().run_body(inputs, state)
        if not self.state_size:
            return hidden, state
        states, state = self.gru.run(self.to_gru(hidden), state.to(hidden.dtype))
        return self.activation(self.last(hidden) + self.from_gru(states)), state
