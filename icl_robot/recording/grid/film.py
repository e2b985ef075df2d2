"""Pictures of recorded episodes, made by playing the floor's results through the game again."""

import os
from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np

from icl_robot.errors import UserError
from icl_robot.games.base import NO_ACTION, Game
from icl_robot.games.catalogue import make_built_in_game
from icl_robot.games.picture import Picture
from icl_robot.recording.bag.topics import printable
from icl_robot.recording.grid.bag import Bag
from icl_robot.recording.grid.episode import RecordedEpisode
from icl_robot.runtime.grid.rerun import rerun
from icl_robot.runtime.protocol import FloorInfo

STEP_S = 0.2
HOLD_S = 1.2
"""For an episode's first and last picture."""


class Frame(NamedTuple):
    title: str
    picture: Picture
    lines: tuple[str, ...]
    """One for each agent."""
    seconds: float


def find_episodes(bag: Bag, run: int, numbers: Collection[int]) -> list[RecordedEpisode]:
    """With no numbers, the run's first whole episode."""
    found: dict[int, RecordedEpisode] = {}
    spans: dict[int, tuple[int, int]] = {}
    for episode in bag.episodes():
        if not episode.result:
            continue
        spans[episode.run] = spans.get(episode.run, (episode.number,))[0], episode.number
        if episode.run == run and (episode.number in numbers or not numbers):
            found[episode.number] = episode
            if found.keys() >= set(numbers):
                return [found[number] for number in numbers or found]
    wanted = f"episode {min(set(numbers) - found.keys())}" if numbers else "episode"
    held = "; ".join(f"run {key} has {first} to {last}" for key, (first, last) in spans.items())
    raise UserError(
        f"{bag.path} has no whole {wanted} in run {run}. "
        + (f"Of its episodes, {held}." if held else "Record floor/results as well.")
    )


def frames(episode: RecordedEpisode) -> Iterator[Frame]:
    floor, result = episode.floor, episode.result
    if not (floor and result):
        raise UserError("The bag does not say which game was played. Record floor/info as well.")
    game, title = _make_game(floor), episode.name.capitalize()
    misfit = UserError(
        f"{title} does not come out as it was recorded. The bag is damaged, or from a release "
        "with other rules."
    )
    steps = len(result.moves) // (game.agents if game.joint else 1)
    sizes = {len(floor.robots), len(result.rewards), len(result.goals)}
    if sizes != {game.agents} or not all(
        0 <= agent < game.agents
        and (action == NO_ACTION or game.roles[agent].action_space.contains(action))
        for agent, action in result.moves
    ):
        raise misfit
    try:
        pictures = [game.picture() for _ in rerun(game, floor.seed, result)]
    except (IndexError, ValueError, OverflowError):
        raise misfit from None
    if not np.allclose(game.rewards()[0], result.rewards):
        raise misfit
    for step, picture in enumerate(pictures):
        ending = f"move {step} of {steps}"
        if step == steps:
            ending = result.end.replace("_", " ")
            ending = ending if episode.reward is None else f"reward {episode.reward:.4g}"
        captions = (*picture.captions, *[""] * game.agents)
        lines = tuple(
            printable(f"{name}  {each}") for name, each in zip(floor.robots, captions, strict=False)
        )
        yield Frame(f"{title}: {ending}", picture, lines, STEP_S if 0 < step < steps else HOLD_S)


def _make_game(floor: FloorInfo) -> Game:
    if floor.game.imported:
        raise UserError(
            f"The game {floor.game.name!r} is code from outside icl_robot, which a bag may not "
            "make us import. Its decisions can be replayed, but it cannot be drawn."
        )
    for name, value in floor.game.options.items():
        # A floor records its maps inline, so a path in a bag is never trusted.
        if isinstance(value, str) and os.path.exists(os.path.expanduser(value)):  # noqa: PTH110, PTH111
            raise UserError(
                f"The bag gives the file {value!r} as the game's {name}; it is not read."
            )
    return make_built_in_game(floor.game)
