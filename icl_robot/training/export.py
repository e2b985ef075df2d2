"""Turns trained networks into policy files, and checks onnxruntime against torch."""

import contextlib
import logging
import warnings
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from icl_robot.errors import UserError
from icl_robot.estimator import Estimator
from icl_robot.evaluation.play import PolicyPlayer, batches, play
from icl_robot.games.base import Game
from icl_robot.games.catalogue import make_game
from icl_robot.games.imported import FOLDER_KEY
from icl_robot.games.players import Player, Turn
from icl_robot.policy.file import TOLERANCE, Policy
from icl_robot.policy.metadata import Metadata
from icl_robot.policy.writing import seal, write_policy
from icl_robot.runtime.running_score import RunningScore
from icl_robot.training.learner import BaseLearner, Deployable, TrainingError
from icl_robot.training.validation import TorchPlayer, validate, ways_to_choose

OPSET = 18
CHOOSING_EPISODES = 200
"""Played each way, for `choose: best`."""
SCORE_SEED = 2**32 - 1
"""Not `evaluate`'s default, so that the score in a file and a user's check are independent."""


def export(learner: BaseLearner, paths: dict[str, Path]) -> dict[str, Policy]:
    """Write the deployables whose stems are in `paths`. All of them play, for the score."""
    if learner.torch_only:
        raise UserError(f"This run cannot be exported: {learner.torch_only}.")
    config, deployables = learner.config, learner.deployables()
    assert config.score_episodes, "make_learner fills it in"
    choose, *others = ways_to_choose(learner)
    if others:
        choose = validate(learner, min(config.score_episodes, CHOOSING_EPISODES))[1]
    for each in deployables:
        each.metadata = each.metadata.model_copy(update={"choose": choose})
    models = [_graph(each) for each in deployables]
    drafts = [
        seal(model, each.metadata, np.zeros((0, each.metadata.role.size)), Path(each.stem))
        for each, model in zip(deployables, models, strict=True)
    ]
    owner = {agent: index for index, each in enumerate(deployables) for agent in each.agents}
    checked = [_Checked(drafts[owner[agent]], deployables[owner[agent]]) for agent in sorted(owner)]
    plain: list[Player] = [PolicyPlayer(player.policy) for player in checked]
    tally, tables = RunningScore(), [Estimator() for _ in deployables]
    for game, first in batches(partial(make_game, config.game), config.score_episodes):
        game.seeded_reset(SCORE_SEED, first)
        goals = play(game, plain if first else checked, SCORE_SEED, first).goals
        rewards = game.rewards()
        tally.add(rewards.mean(axis=1))
        for agent, index in owner.items():
            keys = drafts[index].keys(game.observe(agent), goals[:, agent])
            tables[index].update(keys, rewards[:, agent])

    policies = {}
    for each, model, table in zip(deployables, models, tables, strict=True):
        if each.stem in paths:
            # A path is of no use to a robot, and tells of the machine that trained it.
            left_out: Any = {"game": True, "start_from": True, "network": {FOLDER_KEY}}
            training = config.model_dump(mode="json", exclude=left_out) | {"steps": learner.steps}
            facts = {"table": table.table(), "score": tally.score(), "training": training}
            seen = np.array(checked[each.agents[0]].samples)
            metadata = each.metadata.model_copy(update=facts)
            policies[each.stem] = write_policy(model, metadata, seen, paths[each.stem])
    return policies


class _Checked(PolicyPlayer):
    """Plays with onnxruntime while torch follows with a recurrent state of its own."""

    def __init__(self, policy: Policy, deployable: Deployable):
        super().__init__(policy)
        self.follower = TorchPlayer(deployable, policy.metadata.choose)
        self.samples: list[NDArray[Any]] = []

    def begin(self, game: Game, agent: int) -> None:
        super().begin(game, agent)
        self.follower.begin(game, agent)

    def scores(self, turn: Turn) -> NDArray[np.float32]:
        scores, expected = super().scores(turn), self.follower.scores(turn)
        if not np.allclose(scores, expected, rtol=TOLERANCE, atol=TOLERANCE):
            gap = np.abs(scores - expected).max()
            raise TrainingError(
                f"onnxruntime differs from torch by {gap:.3g}; nothing was exported."
            )
        if len(self.samples) < 3:
            self.samples.append(turn.observations[0])
        return scores


class _Signature(nn.Module):
    """Leaves out the state, the goal and the agent where a policy has none."""

    def __init__(self, module: nn.Module, metadata: Metadata):
        super().__init__()
        self.module, self.recurrent, self.score_size = (
            module,
            metadata.state_size > 0,
            metadata.score_size,
        )

    def forward(self, inputs: dict[str, Tensor]) -> tuple[Tensor, ...]:
        observation = inputs["observation"]
        state = inputs.get("state", observation[:, :0])
        goal = inputs.get("goal", observation[:, 0].long())
        agent = [inputs["agent"]] if "agent" in inputs else []
        scores, state, *extras = self.module(observation, state, goal, *agent)
        scores = scores[:, : self.score_size]  # a vector that is not sampled needs no deviations
        return (scores, state, *extras) if self.recurrent else (scores, *extras)


def _graph(deployable: Deployable) -> onnx.ModelProto:
    metadata, batch = deployable.metadata, 7
    inputs = {"observation": torch.zeros(batch, metadata.role.size)}
    if metadata.state_size:
        inputs["state"] = torch.zeros(batch, metadata.state_size)
    if metadata.role.goals:
        inputs["goal"] = torch.zeros(batch, dtype=torch.int64)
    if metadata.agent_count:
        inputs["agent"] = torch.zeros(batch, dtype=torch.int64)
    with _quiet():
        program = torch.onnx.export(
            _Signature(deployable.module.cpu(), metadata).eval(),
            kwargs={"inputs": inputs},
            dynamo=True,
            opset_version=OPSET,
            input_names=list(inputs),
            output_names=["scores", *["next_state"][: metadata.state_size], *metadata.extras],
            dynamic_shapes={"inputs": {name: {0: "batch"} for name in inputs}},
            verbose=False,
        )
    assert program is not None
    model: onnx.ModelProto = program.model_proto
    return model


@contextlib.contextmanager
def _quiet() -> Any:
    """The exporter's warnings concern its own internals; our check is what tells."""
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            yield
    finally:
        logging.disable(logging.NOTSET)
