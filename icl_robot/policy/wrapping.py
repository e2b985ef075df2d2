"""Makes a policy file for a game or a role from an ONNX model that was trained elsewhere."""

from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from icl_robot.errors import UserError
from icl_robot.games.actions import Box, Choose
from icl_robot.games.catalogue import make_game
from icl_robot.games.role import Role
from icl_robot.policy.adapter import Adapter
from icl_robot.policy.file import Policy
from icl_robot.policy.foreign import ForeignModel, Unfed
from icl_robot.policy.metadata import GOAL_KEY, Metadata, default_estimator, default_key
from icl_robot.sensing.description import Numbers, StateTensor
from icl_robot.settings.base import Settings, parse
from icl_robot.settings.choice import Choice


class Wrapping(Settings):
    game: Choice | None = None
    """The game whose observations the model reads. Give this or `role`."""
    agent: int = Field(0, ge=0)
    role: Role | None = None
    """The fields and actions, for a floor or a control loop of your own."""
    observation: str
    """The input tensor."""
    fields: tuple[str, ...] | None = None
    """The fields that it takes, in order. `goal` is the goal's number."""
    other_inputs: dict[str, tuple[str, ...]] = Field(default_factory=dict)
    """Further input tensors, each with the fields that it takes."""
    constants: dict[str, Numbers] = Field(default_factory=dict)
    """Further input tensors, each with its fixed value."""
    scores: str | None = None
    """The output with a logit or a Q-value for each action. Give this or `action`."""
    action: str | None = None
    """The output with the action itself: an index, one for each choice, or a vector."""
    scale: Numbers = (1.0,)
    """A vector is multiplied by this, `offset` is added, and it is clipped to its bounds."""
    offset: Numbers = (0.0,)
    state: tuple[StateTensor, ...] = ()
    """Recurrent tensors, which start each episode at zero."""
    choose: Choose = "argmax"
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


def wrap_for_role(model: ForeignModel, wrapping: Wrapping, out: Path) -> Policy:
    facts, observations = _about_the_game(wrapping)
    role: Role = facts["role"]
    adapter = Adapter(model, role)
    fields = wrapping.fields or _default_fields(wrapping, role, model)
    for name, names in [(wrapping.observation, fields), *wrapping.other_inputs.items()]:
        adapter.feed(name, adapter.columns(_columns(role, names, name, model.input_size(name))))
    for name, value in wrapping.constants.items():
        values = one_for_each(value, model.input_size(name), f"constants.{name}")
        adapter.feed(name, adapter.scaled(adapter.columns([0] * len(values)), 0, values))
    for pair in wrapping.state:
        adapter.remember(pair)
    scores = _scores(adapter, wrapping)
    facts |= wrapping.model_dump(include={"choose", "method"}) | {"state_size": adapter.state_size}
    try:
        return adapter.write(
            parse(Metadata, facts, "the wrapping"), {"scores": scores}, observations, out
        )
    except Unfed as unfed:
        fields_of = f"name its fields, as in `other_inputs: {{{unfed.name}: [FIELD]}}`"
        raise unfed.advised(f"constants: {{{unfed.name}: 1}}", fields_of) from None


def one_for_each(numbers: Sequence[float], size: int, what: str) -> NDArray[np.float64]:
    """(size,) from one number for all elements, or one for each."""
    if len(numbers) not in (1, size):
        raise UserError(f"{what} has {len(numbers)} numbers, but should have 1 or {size}.")
    return np.resize(np.array(numbers, np.float64), size)


def check_scores(model: ForeignModel, output: str, remedy: str) -> None:
    """Refuse to take the argmax of an output that is clearly a continuous action."""
    squash = model.squashed_by(output)
    if squash or "continuous" in output:
        why = f"it ends in a {squash}" if squash else "its name says so"
        raise UserError(
            f"The output {output!r} looks like a continuous action, since {why}, and not like "
            f"scores to choose by. {remedy} If it does hold scores, add `choose: argmax`."
        )


def _scores(adapter: Adapter, wrapping: Wrapping) -> str:
    model, role, space = adapter.model, adapter.role, adapter.role.action_space
    output = model.deterministic(wrapping.action or wrapping.scores or "")
    width = len(space.names) if space.shape else 1
    width = width if wrapping.action else space.score_size(wrapping.choose)
    as_vector = "For a vector, give the role `action_bounds` and name the output under `action`."
    if (size := model.example(output).size) != width:
        raise UserError(
            f"The output {output!r} has {size} numbers, but the actions {space} need {width}. "
            f"Name the right output. {'' if isinstance(space, Box) else as_vector}".strip()
        )
    scaled = {"scale", "offset"} & wrapping.model_fields_set
    if scaled and not (isinstance(space, Box) and wrapping.choose == "argmax"):
        raise UserError("`scale` and `offset` apply only to a vector that is not sampled.")
    if isinstance(space, Box):
        scale, offset = (
            one_for_each(getattr(wrapping, key), width, key) for key in ("scale", "offset")
        )
        return adapter.scaled(adapter.rows(output, width), scale, offset)
    if wrapping.action:
        return adapter.scores_of_indices(output, role.action_sizes or [len(role.actions)])
    if "choose" not in wrapping.model_fields_set:
        check_scores(model, output, as_vector)
        model.notes.append(f"It takes the highest scores in {output!r} as its action. {as_vector}")
    return adapter.masked(adapter.scores(output, width))


def _default_fields(wrapping: Wrapping, role: Role, model: ForeignModel) -> list[str]:
    """The fields that make up the observation in the game's PettingZoo environment."""
    size = model.input_size(wrapping.observation)
    own = [each.name for each in role.fields]
    if role.goals and size == role.size + 1:
        return [*own, GOAL_KEY]
    # We add the outcome to an imported game's fields, and a mask is apart from them.
    added = ["outcome"] if wrapping.game and wrapping.game.imported else []
    for left_out in ([], added, [role.mask_field], [*added, role.mask_field]):
        kept = [each for each in role.fields if each.name not in left_out]
        if sum(each.size for each in kept) == size:
            return [each.name for each in kept]
    return own


def _columns(role: Role, names: Sequence[str], tensor: str, size: int) -> list[int]:
    """Where a tensor's `size` numbers lie in an observation that is followed by the goal."""
    own = [each.name for each in role.fields]
    columns: list[int] = []
    for name in names:
        is_goal = name == GOAL_KEY and role.goals and name not in own
        columns += [role.size] if is_goal else range(role.size)[role.span(name)]
    if len(columns) != size:
        raise UserError(
            f"The input {tensor!r} takes {size} numbers, but the fields {', '.join(names)} hold "
            f"{len(columns)}. List the right ones under `fields`."
        )
    return columns


def _about_the_game(wrapping: Wrapping) -> tuple[dict[str, Any], NDArray[Any]]:
    """The metadata's values, and observations for the test vectors."""
    if wrapping.game is None:
        assert wrapping.role
        noise = np.random.default_rng(0).normal(size=(3, wrapping.role.size))
        key = wrapping.key or (GOAL_KEY if wrapping.role.goals else None)
        facts = {"game": "your_own", "role": wrapping.role, "key": key}
        return facts, noise.clip(*wrapping.role.bounds)
    with closing(make_game(wrapping.game, boards=3)) as game:
        if wrapping.agent >= game.agents:
            raise UserError(f"agent is {wrapping.agent}, but the game has {game.agents} agents.")
        game.seeded_reset(0, 0)
        estimator = default_estimator(game)
        return {
            "game": game.choice,
            "role": game.roles[wrapping.agent],
            "key": wrapping.key or default_key(game, wrapping.agent),
            "estimator": estimator,
        }, game.observe(wrapping.agent)
