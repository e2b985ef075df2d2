"""Runs recorded observations through a policy, many episodes side by side."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from icl_robot.policy.file import TOLERANCE, Floats32, Policy
from icl_robot.policy.sampling import draw, pick
from icl_robot.recording.replay.findings import Finding, Findings
from icl_robot.runtime.protocol import Action

WAITING = 4096
BATCH = 128
SHOWN = 20


class Player(NamedTuple):
    robot: str
    policy: Policy
    seed: int
    agent: int
    own: bool
    """Whether this is the policy that the robot ran."""


@dataclass(slots=True)
class Move:
    run: int
    place: int
    action: Action
    values: NDArray[Any]
    outputs: dict[str, NDArray[Any]]
    """Those that the robot published with it."""
    before: "Move | None"
    """The move that left this one's recurrent state."""
    state: Floats32 | None = None

    def finding(self, player: Player, text: str) -> Finding:
        action = self.action
        return Finding(self.place, self.run, action.episode, player.robot, action.step, text)


class Moves:
    def __init__(self, findings: Findings):
        self.players: dict[Player, None] = {}
        """All that have taken part, in order."""
        self._findings = findings
        self._waiting: defaultdict[tuple[int, Player], list[Move]] = defaultdict(list)
        self._count = 0

    def add(self, player: Player, move: Move) -> None:
        turn = move.action.step if player.policy.card.state_size else 0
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

    def _check_batch(self, player: Player, moves: list[Move]) -> None:
        policy, choose = player.policy, player.policy.card.choose
        _, episodes, _, steps, goals, taken = np.array([move.action for move in moves], np.int64).T
        state = policy.initial_state(len(moves))
        for row, move in enumerate(moves):
            if move.before:
                state[row], move.before = move.before.state, None
        scores, state, outputs = policy.run(np.array([move.values for move in moves]), state, goals)
        for move, row in zip(moves, state, strict=True):
            move.state = row
        draws = draw(player.seed, player.agent, episodes.astype(np.uint64), steps.astype(np.uint64))
        picked = pick(scores, choose, draws)
        counts = self._findings.counts["moves"]
        counts["confirmed"] += int(np.count_nonzero(picked == taken))
        for row in np.flatnonzero(picked != taken).tolist():
            one, other = int(taken[row]), int(picked[row])
            if player.own and within_rounding(scores[row], choose, draws[row], one, other):
                counts["within_rounding"] += 1
                continue
            names = dict(enumerate(policy.role.actions))
            ours = f"{policy.path.name} {'gives' if player.own else 'would choose'}"
            text = f"the bag has {names.get(one, one)!r}, and {ours} {names[other]!r}."
            self._findings.add("moves", "different", moves[row].finding(player, text))
        if player.own:
            for name, replayed in outputs.items():
                self._check_outputs(player, moves, name, replayed.tolist())

    def _check_outputs(
        self, player: Player, moves: list[Move], name: str, replayed: list[list[float]]
    ) -> None:
        for move, ours in zip(moves, replayed, strict=True):
            if name not in move.outputs:
                continue
            theirs = move.outputs[name].tolist()
            pairs = zip(ours, theirs, strict=False)
            if len(ours) == len(theirs) and all(abs(a - b) <= _slack(a) for a, b in pairs):
                self._findings.counts["outputs"]["confirmed"] += 1
            else:
                recorded, given = (_abridged(each) for each in (theirs, ours))
                text = f"the bag has the {name} {recorded}, and the policy gives {given}."
                self._findings.add("outputs", "different", move.finding(player, text))


def _abridged(values: list[float]) -> str:
    more = f" and {len(values) - SHOWN:,} more" * (len(values) > SHOWN)
    return f"{[round(value, 4) for value in values[:SHOWN]]}{more}"


def _slack(value: Any) -> Any:
    return TOLERANCE * (1 + abs(value))


def within_rounding(scores: Floats32, choose: str, chance: float, taken: int, picked: int) -> bool:
    """Whether scores that pass for these on another processor could have led to `taken`."""
    if not 0 <= taken < len(scores):
        return False
    # A draw falls further along the actions when those before it lose and those after it gain.
    beyond = np.sign(taken - picked) * (np.arange(len(scores)) - taken)
    favoured = beyond >= 0 if choose == "sample" else beyond == 0
    nudged = scores + np.where(favoured, 1, -1) * _slack(scores)
    reached = int(pick(nudged[None], choose, chance)[0])
    return bool(favoured[reached])
