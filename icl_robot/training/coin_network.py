"""What the networks for the Coin Game share."""

import torch
from torch import Tensor

from icl_robot.errors import UserError
from icl_robot.games.base import Game
from icl_robot.games.coin.game import CoinGame
from icl_robot.training.network import ActorCritic


class CoinNetwork(ActorCritic):
    def __init__(self, game: Game):
        if not isinstance(game, CoinGame):
            raise UserError(f"This network is for the game coin, not {game.name}. Use `dense`.")
        super().__init__(game.roles[0])
        self.rules = game.options

    def colour_order(self, observations: Tensor) -> Tensor:
        """(n, 3): my colour, the one that my partner has gathered most of, and the third."""
        mine = self.field(observations, "colour").long()
        order = (mine + torch.arange(3, device=mine.device)) % 3
        theirs = self.field(observations, "partner_gathered").gather(1, order)
        return torch.where(theirs[:, 2:] > theirs[:, 1:2], (2 * mine - order + 3) % 3, order)

    def by_colour(self, observations: Tensor, name: str, order: Tensor) -> Tensor:
        """(n, 3, k): a field that has k numbers for each colour, with the colours in `order`."""
        values = torch.unflatten(self.field(observations, name), 1, (3, -1))
        return values.gather(1, order[:, :, None].expand(-1, -1, values.shape[2]))

    def row_and_column(self, cells: Tensor) -> tuple[Tensor, Tensor]:
        """Of cells held as floats, whose division is vectorised where that of integers is not."""
        rows = ((cells + 0.5) / self.rules.columns).floor()
        return rows, cells - rows * self.rules.columns
