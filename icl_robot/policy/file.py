"""Loads a policy file, checks it, and runs its graph."""

import hashlib
import json
import re
from collections.abc import Sequence
from itertools import zip_longest
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnxruntime
from numpy.typing import ArrayLike, NDArray

from icl_robot.errors import UserError, suggest
from icl_robot.games.actions import Actions, ActionValue
from icl_robot.games.base import Game, Ints
from icl_robot.games.site import check_map
from icl_robot.policy.metadata import FORMAT_VERSION, METADATA_KEY, NO_GAME, Metadata, outcome_keys
from icl_robot.sensing.description import Description
from icl_robot.settings.base import parse
from icl_robot.settings.choice import Choice
from icl_robot.settings.files import read_bytes
from icl_robot.settings.nodes import CPU
from icl_robot.settings.shipped import find_policy

MAX_BYTES = 256_000_000
TOLERANCE = 1e-3
"""How far scores may differ between processors, relative to their size."""

Floats32 = NDArray[np.float32]


class NotAPolicy(UserError):
    """An ONNX model that has not been wrapped yet."""


class Outputs(NamedTuple):
    scores: Floats32
    """(batch, metadata.score_size): logits, Q-values or a vector, as the action space defines."""
    state: Floats32
    """(batch, state_size)"""
    extras: dict[str, Floats32]


class Policy:
    """A checked policy file. It holds no state of an episode, so agents can share one.

    The graph takes `observation` (batch, size), and where the metadata says so `state` (batch,
    state_size), `goal` (batch,) and `agent` (batch,). It returns `scores`, `next_state` and the
    extras. Where the role has an action mask, the graph has applied it to the scores.
    """

    def __init__(self, content: bytes, path: Path, providers: Sequence[str] = CPU):
        self.path, self.name = path, path.name
        self.sha256 = hashlib.sha256(content).hexdigest()
        # onnxruntime would read a tensor from the file that its key "location" names. Protobuf puts
        # a string's length before it, in a varint that ends in 8, or in 0 if padded.
        if b"\x08location" in content or b"\x00location" in content:
            raise (UserError if b'"format_version"' in content else NotAPolicy)(
                f"{path} keeps weights in another file, but a policy file must be whole. Export "
                "it again, or take the weights in with `icl-robot wrap`."
            )
        self._session = open_session(content, path, providers)
        self.metadata = metadata = self._read_metadata()
        self.role = metadata.role
        self._outputs = ["scores", *["next_state"][: metadata.state_size], *metadata.extras]
        self._low, self._high = metadata.role.bounds
        self._one_at_a_time = self._session.get_inputs()[0].shape[:1] == [1]
        self._run_test_vectors()

    @classmethod
    def load(cls, name: str | Path, providers: Sequence[str] = CPU) -> "Policy":
        """From a path, or the name of a shipped policy such as `coin_icl`."""
        path = find_policy(name)
        return cls(read_bytes(path, MAX_BYTES), path, providers)

    @property
    def description(self) -> Description:
        """What it reads from a robot's sensors, and what its outputs drive."""
        if self.metadata.sensors is None:
            raise UserError(
                f"{self.path} plays the game {self.metadata.game.name!r} and reads no sensors. "
                "Run it in a scenario with that game, or wrap a model with `inputs` and `outputs`."
            )
        return self.metadata.sensors

    @property
    def game(self) -> Choice:
        """The game that it was made for."""
        if self.metadata.game.name == NO_GAME:
            raise UserError(
                f"{self.path} reads a robot's sensors, and plays no game. Try it in a scenario "
                "with no `game`, or on a bag with `icl-robot replay BAG --policy FILE`."
            )
        return self.metadata.game

    def initial_state(self, batch: int = 1) -> Floats32:
        return np.zeros((batch, self.metadata.state_size), np.float32)

    def run(
        self, observations: NDArray[Any], state: Floats32, goals: ArrayLike = 0, agent: int = 0
    ) -> Outputs:
        """One pass over (batch, size) observations."""
        feed: dict[str, NDArray[Any]] = {"observation": observations.astype(np.float32, copy=False)}
        if self.metadata.state_size:
            feed["state"] = state
        if self.role.goals:
            feed["goal"] = np.full(len(observations), goals, np.int64)
        if self.metadata.agent_count:
            self.check_agent(agent)
            feed["agent"] = np.full(len(observations), agent, np.int64)
        if self._one_at_a_time and len(observations) > 1:
            rows = ({k: v[row, None] for k, v in feed.items()} for row in range(len(observations)))
            results = (self._session.run(self._outputs, row) for row in rows)
            scores, *rest = map(np.concatenate, zip(*results, strict=True))
        else:
            scores, *rest = self._session.run(self._outputs, feed)
        if self.metadata.state_size:
            state = rest.pop(0)
        return Outputs(scores, state, dict(zip(self.metadata.extras, rest, strict=True)))

    def pick(self, scores: Floats32, draws: Any) -> Actions:
        """A batch of actions, from its scores and a draw for each row or one for all."""
        return self.role.action_space.pick(scores, self.metadata.choose, draws)

    def could_pick(self, scores: Floats32, chance: float, taken: ActionValue) -> bool:
        """Whether another processor's rounding of these scores could have led to `taken`."""
        space, slack = self.role.action_space, TOLERANCE * (1 + np.abs(scores))
        return space.contains(taken) and space.could_pick(
            scores, slack, self.metadata.choose, chance, taken
        )

    def keys(self, final_observations: NDArray[Any], goals: ArrayLike = 0) -> Ints:
        """(batch,): the estimator's key for each finished episode."""
        return outcome_keys(self.role, self.metadata.key, final_observations, goals)

    def check_observation(self, values: NDArray[Any]) -> None:
        """Refuse one observation that has the wrong size or an out-of-bounds value."""
        if values.shape != self._low.shape:
            raise UserError(
                f"The observation has shape {values.shape}, but {self.path.name} takes "
                f"{self.role.size} values. `icl-robot inspect` lists its fields."
            )
        sound = (values >= self._low) & (values <= self._high)
        if np.count_nonzero(sound) < len(sound):
            at = int(sound.argmin())
            field = next(each for each in self.role.fields if at < self.role.span(each.name).stop)
            raise UserError(
                f"The observation has {values[at]} in its field {field.name!r}, where a number "
                f"from {self._low[at]:g} to {self._high[at]:g} belongs. Fix its source."
            )

    def check_scores(self, scores: Floats32) -> None:
        # Minus infinity forbids one option of a choice, but is no value for a vector.
        largest = scores.max() if self.role.action_bounds is None else np.abs(scores).max()
        if not largest < np.inf:
            raise UserError(
                f"{self.path} gave scores that are NaN or infinite, so no move was made. Fix the "
                "model, or bound what it observes."
            )

    def check_agent(self, agent: int) -> None:
        if 0 < self.metadata.agent_count <= agent:
            raise UserError(
                f"{self.path} tells agents 0 to {self.metadata.agent_count - 1} apart, so it "
                f"cannot play as agent {agent}. Train it with more agents, or with "
                "`agent_id: false`."
            )

    def check_fits(self, game: Game, agent: int) -> None:
        """Refuse to play as an agent that this policy was not made for."""
        made_for, role = self.game, game.roles[agent]
        if not (made_for.imported or game.choice.imported) and made_for.name != game.name:
            raise UserError(
                f"{self.path} is a policy for the game {made_for.name!r}, not {game.name!r}. "
                "Choose a policy for this game."
            )
        self.check_agent(agent)
        if role.layout != self.role.layout:
            parts = (re.split("[:,]", each.layout) for each in (self.role, role))
            pairs = zip_longest(*parts, fillvalue="nothing")
            ours, theirs = next((pair for pair in pairs if pair[0] != pair[1]), ("", ""))
            raise UserError(
                f"{self.path} has {ours} where agent {agent} of this game has {theirs}, among its "
                "role, fields and actions. Use the game settings that it was trained with "
                "(`icl-robot inspect` shows them), or train a policy for these."
            )
        if self.metadata.sensors and game.sensors:
            for name in ("rate_hz", "inputs"):
                if getattr(self.metadata.sensors, name) != getattr(game.sensors, name):
                    what = "rate_hz" if name == "rate_hz" else "lidar or scan_pose"
                    raise UserError(
                        f"{self.path} was trained with another {what} than this game's. Use those "
                        "that `icl-robot inspect` shows, or train a policy for these."
                    )
        check_map(self.path, made_for, game)

    def _read_metadata(self) -> Metadata:
        text = self._session.get_modelmeta().custom_metadata_map.get(METADATA_KEY)
        if text is None:
            raise NotAPolicy(
                f"{self.path} is an ONNX model but not a policy file: it has no {METADATA_KEY!r} "
                "metadata. Make one with `icl-robot export`, or from this with `icl-robot wrap`."
            )
        try:
            values = json.loads(text)
            version = values["format_version"]
        except (ValueError, KeyError, TypeError):
            raise UserError(f"The metadata of {self.path} is damaged. Export it again.") from None
        if version not in range(1, FORMAT_VERSION + 1):
            raise UserError(
                f"{self.path} has policy format {version}, and this icl_robot reads formats "
                f"1 to {FORMAT_VERSION}. Upgrade icl_robot."
            )
        return parse(Metadata, values, f"the metadata of {self.path}")

    def _run_test_vectors(self) -> None:
        for vector in self.metadata.test_vectors:
            state = np.array([vector.state], np.float32)
            try:
                scores = self.run(np.array([vector.observation]), state, vector.goal).scores
            except Exception as error:  # onnxruntime's errors share no narrower base
                raise UserError(
                    f"The graph in {self.path} does not fit its metadata: {error}. Export it again."
                ) from None
            if scores.shape != (1, self.metadata.score_size) or not np.allclose(
                scores, vector.scores, rtol=TOLERANCE, atol=TOLERANCE
            ):
                raise UserError(
                    f"{self.path} fails its own test: it gives {scores.ravel().tolist()} where it "
                    f"gave {list(vector.scores)} at export. The file is damaged, or the execution "
                    "provider is too inexact. Copy it again, or use the CPU provider."
                )


def open_session(content: bytes, source: object, providers: Sequence[str] = CPU) -> Any:
    """An onnxruntime session on one thread that sleeps between calls."""
    available = onnxruntime.get_available_providers()
    for provider in providers:
        if provider not in available:
            raise UserError(
                f"This onnxruntime has no execution provider {provider!r}. "
                f"{suggest(provider, available)}"
            )
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    options.add_session_config_entry("session.load_model_format", "ONNX")
    options.log_severity_level = 4
    try:
        session = onnxruntime.InferenceSession(content, options, list(providers), enable_fallback=0)
    except Exception as error:  # onnxruntime's errors share no narrower base
        reason = str(error).strip().splitlines()[0].rpartition(" : ")[2]
        raise UserError(
            f"{source} is not a whole ONNX model that this onnxruntime can load ({reason}) "
            "If it was cut off, copy or export it again."
        ) from None
    session.disable_fallback()  # onnxruntime 1.16 ignores enable_fallback
    if failed := [each for each in providers if each not in session.get_providers()]:
        raise UserError(
            f"The execution provider {failed[0]!r} did not start. Install its libraries, or "
            "choose CPUExecutionProvider."
        )
    return session
