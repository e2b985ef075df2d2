"""Q-PICo (Lim et al. 2020, section 3): a DQN for each agent and a PIN, trained in turns.

docs/juice-bar.md lists the departures from the paper, with the reason for each.
"""

from typing import Any

import numpy as np
import torch
from pydantic import Field

from icl_robot.errors import UserError
from icl_robot.games.catalogue import make_game
from icl_robot.games.juiced.entities import HUMAN, ORDERS, ROBOT
from icl_robot.games.juiced.game import JuicedGame
from icl_robot.games.schedule import Schedule, random_speeds
from icl_robot.policy.metadata import Metadata
from icl_robot.settings.base import Settings
from icl_robot.settings.training import TrainingConfig
from icl_robot.training.learner import BaseLearner, Deployable
from icl_robot.training.qpico.episodes import EXPLORING, MOVED, PEOPLE, PLAIN, Episodes
from icl_robot.training.qpico.networks import BeliefNetwork, Human, Robot
from icl_robot.training.qpico.shaping import RewardShaping, ShapingWeights
from icl_robot.training.qpico.trainers import BeliefTrainer, QTrainer
from icl_robot.training.qpico.transitions import joined

MIX = (PLAIN, PEOPLE, EXPLORING, PEOPLE, EXPLORING, MOVED, EXPLORING, PEOPLE)
"""The kinds of episode, repeated over the boards."""
ADVANCE_ENDS = (0.2, 0.6)
"""The part of the run over which the bonus for the stages of an order is annealed to 0."""
DRILL_STEPS = 4
BELIEF_REPLAY = 2048
"""In episodes."""


class Options(Settings):
    belief: bool = True
    """False is the paper's ablation: a robot without the PIN."""
    learning_rate: float = Field(2e-3, gt=0)
    """Annealed linearly to 0 over the run."""
    discount: float = Field(0.95, gt=0, le=1)
    """For each turn of an agent's own, be it a free wait."""
    effort: float = Field(0.01, ge=0, le=1)
    """What any action but `stay` costs the learner, as a share of the best serving."""
    waste: float = Field(1.0, ge=0, le=10)
    """What taking the wrong fruit costs the learner, likewise. It makes a robot wait until sure."""
    drills: int = Field(2048, ge=1, le=65_536)
    """Short exploring episodes in a turn, besides a whole one on each of the config's boards."""
    width: int = Field(128, ge=8, le=2048)
    """Of the Q-networks' two dense layers."""
    replay: int = Field(50_000, ge=1000, le=1_000_000)
    """The transitions that each agent keeps."""
    q_updates: int = Field(32, ge=1, le=1000)
    """Of each Q-network in a turn."""
    belief_updates: int = Field(4, ge=1, le=1000)
    """Of the PIN in a turn."""


class Learner(BaseLearner):
    options: Options

    def __init__(self, config: TrainingConfig, options: Options, device: torch.device):
        game = make_game(config.game, config.board_count)
        if not isinstance(game, JuicedGame):
            raise UserError(
                f"The rule qpico trains the game juiced, not {config.game.name!r}. "
                "Use the rule ppo for this game."
            )
        _refuse_unused(config)
        super().__init__(config.model_copy(update={"choose": "argmax"}), options, device)
        torch.manual_seed(config.seed)
        self.game, self._drill_game = game, JuicedGame(game.options, options.drills)
        self.human = Human(game, options.width).to(device)
        self.robot = Robot(game, options.width, options.belief).to(device)
        self._dqns = [
            QTrainer(agent.q, options.replay, config.precision)
            for agent in (self.human, self.robot)
        ]
        self._pin: BeliefTrainer | None = None
        if options.belief:
            self.forget_belief()

    def advance(self) -> dict[str, float]:
        """Play; then a turn for the DQNs with the PIN fixed, and one for the PIN."""
        options, left = self.options, 1 - self.progress
        rng, rate = (
            np.random.default_rng([self.config.seed, self.steps]),
            options.learning_rate * left,
        )
        episodes, drills = self.play(rng, MIX, exploration=(1 + 2 * left) / 3), self._drill(rng)
        losses = []
        for agent, dqn in enumerate(self._dqns):
            dqn.remember(joined([episodes.buffers[agent], drills.buffers[agent]]))
            losses.append(dqn.train(rng, options.q_updates, rate, self.progress))
        figures = {
            "reward": episodes.mean_reward(PLAIN),
            "reward_with_people": episodes.mean_reward(PEOPLE),
            "loss": float(np.mean(losses)),
        }
        if self._pin:
            self._pin.remember(episodes.watched())
            figures["belief_loss"] = self._pin.train(rng, options.belief_updates, rate)
        self.steps += (episodes.turns + drills.turns) // 2
        return figures

    def forget_belief(self) -> BeliefTrainer:
        """Give the robot a PIN that has learned nothing."""
        self.robot.pin = BeliefNetwork(self.game).to(self.device)
        self._pin = BeliefTrainer(self.robot.pin, BELIEF_REPLAY, self.config.precision)
        return self._pin

    def play(self, rng: np.random.Generator, mix: tuple[int, ...], exploration: float) -> Episodes:
        """A whole episode on every board."""
        boards, config = self.game.boards, self.config
        episodes = self._begin(self.game, mix, rng)
        speeds = random_speeds(rng, boards, 2, config.speed_ratio)
        episodes.play(Schedule(boards, 2, speeds, config.together), exploration)
        return episodes

    def state_dict(self) -> dict[str, Any]:
        return {name: part.state_dict() for name, part in self._parts().items()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for name, part in self._parts().items():
            part.load_state_dict(state[name])

    def deployables(self) -> list[Deployable]:
        method = "Q-PICo" if self.options.belief else "Q-PICo without its belief network"
        human = Metadata(
            game=self.game.choice, role=self.human.role, choose="argmax", method=method
        )
        robot = human.model_copy(
            update={
                "role": self.robot.role,
                "state_size": self.robot.state_size,
                "extras": {"belief": ORDERS} if self.options.belief else {},
            }
        )
        return [
            Deployable("policy", [ROBOT], self.robot, robot),
            Deployable("human", [HUMAN], self.human, human),
        ]

    def _drill(self, rng: np.random.Generator) -> Episodes:
        """A few moves each from many exploring starts, before chance has spoiled them."""
        drills = self._begin(self._drill_game, (EXPLORING,), rng)
        drills.play(Schedule(drills.game.boards, 2, together=True), 1.0, DRILL_STEPS)
        return drills

    def _begin(self, game: JuicedGame, mix: tuple[int, ...], rng: np.random.Generator) -> Episodes:
        options, advance = self.options, float(np.interp(self.progress, ADVANCE_ENDS, (1, 0)))
        waste = options.waste * min(self.progress / ADVANCE_ENDS[1], 1)  # no fear of fruit at first
        shaping = RewardShaping(
            game, ShapingWeights(options.discount, options.effort, waste, advance)
        )
        return Episodes(shaping, self.human, self.robot, np.resize(mix, game.boards), rng)

    def _parts(self) -> dict[str, Any]:
        parts = {"human": self.human, "robot": self.robot, "pin": self._pin}
        dqns = {"human_dqn": self._dqns[HUMAN], "robot_dqn": self._dqns[ROBOT]}
        return {name: part for name, part in (parts | dqns).items() if part is not None}


def _refuse_unused(config: TrainingConfig) -> None:
    if config.board_count < len(MIX):
        raise UserError(f"boards is {config.boards}, but the rule qpico needs {len(MIX)} or more.")
    for name, given, only in (
        ("workers", config.workers, [1]),
        ("network", config.network.name, ["dense"]),
        ("reward", config.reward.name, ["team", "own"]),  # the same in this game
    ):
        if given not in only:
            raise UserError(
                f"{name} is {given}, but the rule qpico trains its own networks on the team's "
                f"reward, in one process. Leave {name} out."
            )
