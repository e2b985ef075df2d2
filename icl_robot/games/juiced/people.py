"""Scripted people for Juiced. No robot trains with them, and they give it no signs."""

from collections.abc import Callable
from functools import lru_cache, partial

import numpy as np

from icl_robot.games.base import Game, Ints
from icl_robot.games.juiced import entities as the
from icl_robot.games.juiced.entities import HUMAN, INTERACT, STAY, UP
from icl_robot.games.juiced.game import JuicedGame
from icl_robot.games.players import Player, Turn

PAUSE_CHANCE = 0.4
MOST_PAUSES = 3


class RoutePlanner:
    """The shortest ways to serve one order, and then to get out of the way."""

    def __init__(self, game: JuicedGame):
        self._game = game
        self._juices = game.level.pay.juice > game.level.pay.fruit
        around = game.furniture[game.ahead]
        elsewhere = game.ahead != np.arange(len(around))[:, None]
        exits = (elsewhere & (around != the.WALL)).sum(axis=1)
        self._nooks = (game.furniture == the.FLOOR) & (exits == 1)
        self.actions = lru_cache(maxsize=100_000)(self._actions)

    def _actions(self, cells: tuple[int, ...], order: int, done: bool) -> list[int]:
        """All the actions that are equally good. There is always one."""
        game, grid = self._game, np.array(cells)
        poses = grid - the.FIRST_POSE[HUMAN]
        here = int(np.flatnonzero((poses >= 0) & (poses < the.POSES))[0])
        load, facing = divmod(int(poses[here]), len(the.FACINGS))
        grid[here] = the.FLOOR
        if done:
            goals = np.repeat(self._nooks[:, None], len(the.FACINGS), axis=1)
        else:
            goals = np.isin(grid, self._wanted(grid, load, order))[game.ahead]
        if goals[here, facing]:
            return [STAY if done else INTERACT]

        # Value iteration over (cell, facing).
        after = np.where(grid[game.ahead] == the.FLOOR, game.ahead, np.arange(len(grid))[:, None])
        costs, known = np.where(goals, 0, np.inf), np.empty(0)
        while not np.array_equal(costs, known):
            known, onward = costs, costs[after, np.arange(len(the.FACINGS))]
            costs = np.minimum(costs, 1 + onward.min(axis=1, keepdims=True))
        if np.isinf(best := onward[here].min()):
            return [STAY]
        return [UP + int(way) for way in np.flatnonzero(onward[here] == best)]

    def _wanted(self, grid: Ints, load: int, order: int) -> list[int]:
        """The entities that it would help to interact with."""
        fruit, full = the.FRUITS[order], the.FULL_JUICERS[order]
        if load == the.JUICES[order]:
            return [the.CUSTOMER]
        if load == fruit:
            return [the.EMPTY_JUICER if self._juices else the.CUSTOMER]
        if load != the.NOTHING:
            return [full]
        if self._juices and full in grid:
            return [the.ON_FLOOR[the.CUP], the.ON_TABLE[the.CUP]]
        sources = [the.ON_FLOOR[fruit], the.ON_TABLE[fruit], the.OPEN_CABINETS[order]]
        return sources if np.isin(sources, grid).any() else [the.BUTTONS[order]]


class ScriptedPerson(Player):
    """Serves the order once, by any of the shortest routes. It reads only its observation.

    `pauses` is the chance of a `stay`. For its first `wrong_moves` it heads for the other fruit,
    without taking it, and for its first `strolls` it walks at random.
    """

    def __init__(self, pauses: float = 0.0, wrong_moves: int = 0, strolls: int = 0):
        self._pauses, self._wrong_moves, self._strolls = pauses, wrong_moves, strolls

    def begin(self, game: Game, agent: int) -> None:
        assert isinstance(game, JuicedGame)
        super().begin(game, agent)
        self._planner, self._moves = RoutePlanner(game), game.level.moves
        self._paused = np.zeros(game.boards, np.int64)

    def act(self, turn: Turn) -> Ints:
        role = self.game.roles[HUMAN]
        grids, orders, served, left = (
            turn.observations[:, role.span(name)].astype(np.int64).tolist()
            for name in ("grid", "order", "served", "moves_left")
        )
        actions = []
        for i, (board, draw) in enumerate(zip(turn.boards, turn.draws, strict=True)):
            made = self._moves - left[i][0] - self._paused[board]
            if draw < self._pauses and self._paused[board] < MOST_PAUSES:
                self._paused[board] += 1
                choices = [STAY]
            else:
                choices = self._choices(tuple(grids[i]), orders[i][0], served[i][HUMAN] > 0, made)
            actions.append(choices[int(draw * 2**20) % len(choices)])
        return np.array(actions)

    def _choices(self, grid: tuple[int, ...], order: int, done: bool, made: int) -> list[int]:
        if made < self._strolls:
            return list(range(UP, INTERACT))
        right = self._planner.actions(grid, order, done)
        if made >= self._wrong_moves:
            return right
        other = self._planner.actions(grid, 1 - order, done)
        wrong = [STAY if each == INTERACT else each for each in other]
        return [each for each in wrong if each not in right] or wrong


PEOPLE: dict[str, Callable[[], Player]] = {
    "direct_person": ScriptedPerson,
    "pausing_person": partial(ScriptedPerson, pauses=PAUSE_CHANCE),
    "wrong_way_person": partial(ScriptedPerson, wrong_moves=1),
    "hesitant_person": partial(ScriptedPerson, wrong_moves=3),
    "strolling_person": partial(ScriptedPerson, strolls=2),
}
