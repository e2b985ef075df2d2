"""Makes a policy file from an ONNX model that was trained elsewhere."""

from contextlib import closing
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from numpy.typing import NDArray
from pydantic import Field, model_validator

from icl_robot.errors import UserError
from icl_robot.games.catalogue import make_game
from icl_robot.games.role import Role
from icl_robot.policy.adapter import Adapter, Tensors
from icl_robot.policy.card import GOAL_KEY, Card, default_estimator, default_key
from icl_robot.policy.file import TOLERANCE, Policy, open_session
from icl_robot.policy.writing import seal, write_policy
from icl_robot.settings.base import parse
from icl_robot.settings.choice import Choice

LEAST_OPSET = 11
NEWEST_PORTABLE_OPSET = 19
"""The newest that onnxruntime 1.16 loads."""


class Wrapping(Tensors):
    game: Choice | None = None
    """The game whose observations the model reads. Give this or `role`."""
    agent: int = Field(0, ge=0)
    role: Role | None = None
    """The fields and actions, for a floor or a control loop of your own."""
    choose: Literal["sample", "argmax"] = "argmax"
    key: str | None = None
    """The field that keys the estimator. By default the game's."""
    method: str = "Trained elsewhere"

    @model_validator(mode="after")
    def _check_choices(self) -> "Wrapping":
        for one, other in (("game", "role"), ("scores", "action")):
            if (getattr(self, one) is None) == (getattr(self, other) is None):
                raise ValueError(f"give either {one} or {other}")
        if self.action and self.choose == "sample":
            raise ValueError("`choose: sample` needs scores to sample from, not an action")
        return self


class Wrapped(NamedTuple):
    policy: Policy
    opset: int


def wrap(source: Path, wrapping: Wrapping, out: Path) -> Wrapped:
    facts, observations = _about_the_game(wrapping)
    role: Role = facts["role"]
    model, opset = _read(source)
    adapter = Adapter(model, source)
    columns = _columns(wrapping, role, adapter.size(wrapping.observation))
    adapter.observe(wrapping.observation, columns, role)
    for pair in wrapping.state:
        adapter.remember(pair)
    adapter.finish(wrapping, role)
    facts |= wrapping.model_dump(include={"choose", "method"}) | {"state_size": adapter.state_size}
    card = parse(Card, facts, "the wrapping")
    try:
        draft = seal(model, card, observations, source)
    except UserError:
        raise
    except Exception as error:  # onnxruntime's errors share no narrower base
        reason = " ".join(str(error).split())
        raise UserError(f"{source} does not run as described: {reason}") from None
    scores = np.array([each.scores for each in draft.card.test_vectors])
    if card.choose == "sample" and scores.min() >= 0 and np.allclose(scores.sum(axis=1), 1):
        raise UserError(
            f"The output {wrapping.scores!r} holds probabilities, but `choose: sample` takes "
            "logits. Export the model without its last softmax."
        )
    if not _takes_batches(draft):
        adapter.fix_batch()
    return Wrapped(write_policy(model, card, observations, out), opset)


def _columns(wrapping: Wrapping, role: Role, size: int) -> list[int]:
    """Where the model's `size` numbers lie in an observation that is followed by the goal."""
    own = [each.name for each in role.fields]
    names = list(wrapping.fields or own)
    if not wrapping.fields:
        if role.goals and size == role.size + 1:  # as in our PettingZoo environments
            names.append(GOAL_KEY)
        elif wrapping.game and wrapping.game.imported and size == role.size - 1:
            names = [name for name in own if name != "outcome"]  # which we add to theirs
    columns: list[int] = []
    for name in names:
        is_goal = name == GOAL_KEY and role.goals and name not in own
        columns += [role.size] if is_goal else range(role.size)[role.span(name)]
    if len(columns) != size:
        raise UserError(
            f"The input {wrapping.observation!r} takes {size} numbers, but the fields "
            f"{', '.join(names)} hold {len(columns)}. List the right ones under `fields`."
        )
    return columns


def _takes_batches(policy: Policy) -> bool:
    """A traced model often declares an open batch, and inside has its example's batch of one."""
    vectors = policy.card.test_vectors
    states = np.array([each.state for each in vectors], np.float32)
    try:
        scores = policy.run(np.array([each.observation for each in vectors]), states).scores
    except Exception:  # onnxruntime's errors share no narrower base
        return False
    alone = np.array([each.scores for each in vectors])
    return scores.shape == alone.shape and np.allclose(scores, alone, TOLERANCE, TOLERANCE)


def _about_the_game(wrapping: Wrapping) -> tuple[dict[str, Any], NDArray[Any]]:
    """The card's facts, and observations for the test vectors."""
    if wrapping.game is None:
        assert wrapping.role
        noise = np.random.default_rng(0).normal(size=(3, wrapping.role.size))
        key = wrapping.key or (GOAL_KEY if wrapping.role.goals else None)
        facts = {"game": "your_own", "role": wrapping.role, "key": key}
        return facts, noise.clip(*wrapping.role.bounds)
    with closing(make_game(wrapping.game, boards=3)) as game:
        if wrapping.agent >= game.agents:
            raise UserError(f"agent is {wrapping.agent}, but the game has {game.agents} agents.")
        game.deal(0, 0)
        estimator = default_estimator(game)
        return {
            "game": game.choice,
            "role": game.roles[wrapping.agent],
            "key": wrapping.key or default_key(game, wrapping.agent),
            "estimator": estimator,
        }, game.observe(wrapping.agent)


def _read(source: Path) -> tuple[onnx.ModelProto, int]:
    """The model, with any weights that were stored beside it, and its opset."""
    try:
        model = onnx.load(source, format="protobuf")
    except (OSError, ValueError, DecodeError, onnx.checker.ValidationError) as error:
        raise UserError(f"Cannot read {source} as an ONNX model: {error}") from None
    open_session(model.SerializeToString(), source)
    versions = [each.version for each in model.opset_import if each.domain in ("", "ai.onnx")]
    opset = max(versions, default=0)
    if opset < LEAST_OPSET:
        raise UserError(
            f"{source} has opset {opset}. Export it with {LEAST_OPSET} to {NEWEST_PORTABLE_OPSET}."
        )
    return model, opset
