"""Runs recorded observations through a policy, many episodes side by side."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from icl_robot.games.actions import Box
from icl_robot.policy.file import TOLERANCE, Floats32, Policy
from icl_robot.policy.sampling import draw
from icl_robot.recording.replay.findings import Finding, Findings
from icl_robot.runtime.protocol import Action

WAITING = 4096
BATCH = 128
SHOWN = 20


class ReplayedAgent(NamedTuple):
    robot: str
    policy: Policy
    seed: int
    agent: int
    own: bool
    """Whether this is the policy that the robot ran."""
    shadow: bool = False
    """Whether it ran beside the one that moved the robot."""


@dataclass(slots=True)
class Move:
    run: int
    place: int
    action: Action
    values: NDArray[Any]
    outputs: dict[str, NDArray[Any]]
    """The extra outputs that the robot published with this move."""
    before: "Move | None"
    """The move that left this one's recurrent state."""
    state: Floats32 | None = None

    def finding(self, player: ReplayedAgent, text: str) -> Finding:
        action = self.action
        return Finding(self.place, self.run, action.episode, player.robot, action.step, text)


class Moves:
    def __init__(self, findings: Findings):
        self.players: dict[ReplayedAgent, None] = {}
        """The agents that have taken part, in order."""
        self._findings = findings
        self._waiting: defaultdict[tuple[int, ReplayedAgent], list[Move]] = defaultdict(list)
        self._count = 0

    def add(self, player: ReplayedAgent, move: Move) -> None:
        turn = move.action.step if player.policy.metadata.state_size else 0
        self._waiting[turn, player].append(move)
        self._count += 1
        if self._count >= WAITING:
            self.check()

    def check(self) -> None:
        for turn, player in sorted(self._waiting, key=lambda key: key[0]):
            moves = self._waiting.pop((turn, player))
            for start in range(0, len(moves), BATCH):
                self._check_batch(player, moves[start : start + BATCH])
        self._count = 0

    def _check_batch(self, player: ReplayedAgent, moves: list[Move]) -> None:
        policy, space = player.policy, player.policy.role.action_space
        _, episodes, _, steps, goals = np.array([move.action[:5] for move in moves], np.int64).T
        state = policy.initial_state(len(moves))
        for row, move in enumerate(moves):
            if move.before:
                state[row], move.before = move.before.state, None
        observations = np.array([move.values for move in moves])
        scores, state, outputs = policy.run(observations, state, goals, player.agent)
        for move, row in zip(moves, state, strict=True):
            move.state = row
        draws = draw(player.seed, player.agent, episodes.astype(np.uint64), steps.astype(np.uint64))
        picked = policy.pick(scores, draws).tolist()
        counts = self._findings.counts["shadow moves" if player.shadow else "moves"]
        for row, move in enumerate(moves):
            taken, replayed = move.action.action, space.value(picked[row])
            if taken == replayed:
                counts["confirmed"] += 1
            elif player.own and policy.could_pick(scores[row], draws[row], taken):
                # A vector's last digits differ between batch sizes, so a near vector counts as a
                # match.
                counts["confirmed" if isinstance(space, Box) else "within_rounding"] += 1
            else:
                ours = f"{policy.name} {'gives' if player.own else 'would choose'}"
                one, other = (space.describe(each) for each in (taken, replayed))
                text = f"the bag has {one!r}, and {ours} {other!r}."
                self._findings.note("moves", "different", move.finding(player, text), player.shadow)
        if player.own:
            for name, rows in outputs.items():
                self._check_outputs(player, moves, name, rows.tolist())

    def _check_outputs(
        self, player: ReplayedAgent, moves: list[Move], name: str, replayed: list[list[float]]
    ) -> None:
        for move, ours in zip(moves, replayed, strict=True):
            if name not in move.outputs:
                continue
            theirs = move.outputs[name].tolist()
            pairs = zip(ours, theirs, strict=False)
            if len(ours) == len(theirs) and all(abs(a - b) <= _slack(a) for a, b in pairs):
                self._findings.counts["outputs"]["confirmed"] += 1
            else:
                recorded, given = (abridged(each) for each in (theirs, ours))
                text = f"the bag has the {name} {recorded}, and the policy gives {given}."
                self._findings.add("outputs", "different", move.finding(player, text))


def abridged(values: list[float]) -> str:
    more = f" and {len(values) - SHOWN:,} more" * (len(values) > SHOWN)
    return f"{[round(value, 4) for value in values[:SHOWN]]}{more}"


def _slack(value: Any) -> Any:
    return TOLERANCE * (1 + abs(value))
