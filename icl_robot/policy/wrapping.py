"""Makes a policy file from an ONNX model that was trained elsewhere."""

from contextlib import closing
from pathlib import Path
from typing import Any, Literal

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from numpy.typing import NDArray
from pydantic import Field, model_validator

from icl_robot.errors import UserError
from icl_robot.estimator import EstimatorSettings
from icl_robot.games.catalogue import make_game
from icl_robot.games.role import Role
from icl_robot.policy.adapter import Adapter, Tensors
from icl_robot.policy.card import Card
from icl_robot.policy.file import Policy, open_session
from icl_robot.policy.writing import write_policy
from icl_robot.settings.base import parse
from icl_robot.settings.choice import Choice

LEAST_OPSET = 11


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


def wrap(source: Path, wrapping: Wrapping, out: Path) -> Policy:
    facts, observations = _about_the_game(wrapping)
    role: Role = facts["role"]
    model = _read(source)
    adapter = Adapter(model, source)
    added = "outcome" if wrapping.game and wrapping.game.imported else None
    names = wrapping.fields or [each.name for each in role.fields if each.name != added]
    columns = np.concatenate([np.arange(role.size)[role.span(name)] for name in names])
    if (size := adapter.feed(wrapping.observation, "observation", columns)) != len(columns):
        raise UserError(
            f"The input {wrapping.observation!r} takes {size} numbers, but the fields "
            f"{', '.join(names)} hold {len(columns)}. List the right ones under `fields`."
        )
    state_size = 0
    for pair in wrapping.state:
        state_size += adapter.feed(pair.input, "state", start=state_size)
    adapter.finish(wrapping, role, state_size)
    facts |= {"choose": wrapping.choose, "state_size": state_size, "method": wrapping.method}
    card = parse(Card, facts, "the wrapping")
    try:
        return write_policy(model, card, observations, out)
    except UserError:
        raise
    except Exception as error:  # onnxruntime's errors share no narrower base
        raise UserError(f"{source} does not run as described: {error}") from None


def _about_the_game(wrapping: Wrapping) -> tuple[dict[str, Any], NDArray[Any]]:
    """The card's facts, and observations for the test vectors."""
    if wrapping.game is None:
        assert wrapping.role
        noise = np.random.default_rng(0).normal(size=(3, wrapping.role.size))
        facts = {"game": "your_own", "role": wrapping.role, "key": wrapping.key}
        return facts, noise.clip(*wrapping.role.bounds)
    with closing(make_game(wrapping.game, boards=3)) as game:
        if wrapping.agent >= game.agents:
            raise UserError(f"agent is {wrapping.agent}, but the game has {game.agents} agents.")
        game.deal(0, 0)
        estimator = EstimatorSettings(baseline=game.reward_baseline, sigma_floor=game.reward_scale)
        return {
            "game": game.choice,
            "role": game.roles[wrapping.agent],
            "key": wrapping.key or game.outcome_field,
            "estimator": estimator,
        }, game.observe(wrapping.agent)


def _read(source: Path) -> onnx.ModelProto:
    try:
        model = onnx.load(source, format="protobuf")
    except (OSError, DecodeError, onnx.checker.ValidationError) as error:
        raise UserError(f"Cannot read {source} as an ONNX model: {error}") from None
    open_session(model.SerializeToString(), source)
    opset = max(each.version for each in model.opset_import if each.domain in ("", "ai.onnx"))
    if opset < LEAST_OPSET:
        raise UserError(f"{source} has opset {opset}. Export it with {LEAST_OPSET} to 18.")
    return model
