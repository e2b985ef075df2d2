"""Lets runs that were stored in format 1 resume with the defaults that they began with."""

import math
from contextlib import closing
from typing import Any

from icl_robot.games.catalogue import make_game
from icl_robot.settings.choice import Choice
from icl_robot.settings.training import TrainingConfig

_DEFAULTS = {"boards": 256, "choose": "sample", "score_episodes": 2000}
_OPTIONS: dict[str, dict[str, Any]] = {
    "ppo": {
        "learning_rate": 1e-3, "entropy": 0.02, "discount": 0.99, "trace": 0.9, "epochs": 1,
        "minibatches": 4, "segment": None,
    },
    "dense": {
        "width": 128, "activation": "relu", "normalise": False, "agent_id": False,
        "per_agent": None, "critic": "shared",
    },
    "routes": {"belief": False},
    "icl": {"of": "own"},
    "partner_aware_icl": {"of": "own"},
}  # fmt: skip


def upgraded(config: TrainingConfig) -> TrainingConfig:
    """The config with format 1's defaults and meanings spelled out in today's terms."""
    changes: dict[str, Any] = {
        name: value for name, value in _DEFAULTS.items() if name not in config.model_fields_set
    }
    for kind in ("network", "reward", "rule"):
        choice: Choice = getattr(config, kind)
        name = "own" if choice.name == "team" else choice.name
        changes[kind] = choice.model_copy(
            update=_OPTIONS.get(name, {}) | choice.options | {"name": name}
        )
    with closing(make_game(config.game)) as game:
        if not game.batched:
            given = {key: value for key, value in config.game.options.items() if value is not None}
            old = {
                "idle_action": 0,
                "observe_mask": False,
                "outcome": f"{__name__}:last_reward_class",
            }
            changes["game"] = config.game.model_copy(update=old | given)
    return config.model_copy(update=changes)


def last_reward_class(agent: object, observation: object, reward: float) -> int:
    """The key of the estimator tables that format 1 stored for a PettingZoo environment."""
    return round(math.copysign(4 * math.log2(1 + 256 * abs(reward)), reward))
