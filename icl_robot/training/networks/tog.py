"""True Other Goal (Raileanu et al. 2018): the paper's network, told the partner's colour."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from icl_robot.games.base import Game, Ints
from icl_robot.training.networks import paper

Options = paper.Options


class Network(paper.Network):
    colours = 2
    torch_only = "TOG is told its partner's private colour, which no robot can observe"

    def read(self, game: Game, boards: Ints, agents: Ints) -> NDArray[Any]:
        colour = game.observe_at(boards, 1 - agents)[:, self.role.span("colour")]
        return np.hstack([game.observe_at(boards, agents), colour])
