"""Rebuilds the observation of each recorded decision, and runs the policy on it again."""

import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from icl_robot.errors import UserError
from icl_robot.policy.file import TOLERANCE, Policy
from icl_robot.policy.metadata import MODEL_OUTPUT
from icl_robot.recording.replay.findings import Finding, Findings, Subject, Verdict
from icl_robot.recording.replay.moves import abridged
from icl_robot.recording.replay.policies import Policies
from icl_robot.recording.sensor.bag import TripBag, id_of
from icl_robot.recording.sensor.commands import Commands, refusal
from icl_robot.recording.sensor.recent import Lacking, Recent, readings_of
from icl_robot.runtime.protocol import Identity
from icl_robot.runtime.sensor.controller import TWIST, SensorController
from icl_robot.runtime.sensor.protocol import (
    Decision,
    InputInfo,
)
from icl_robot.runtime.watchdog.protocol import Velocity
from icl_robot.sensing.readings import (
    BadReading,
    Readings,
)

EXACT = 1e-6
"""How far a rebuilt observation may differ, relative to 1 plus its size."""


class Repeater:
    """For one robot's decisions in their order: those of its policies, or those of its shadows.

    Args:
        commands: Of a candidate, to compare with the decisions in place of their own policy.
    """

    def __init__(
        self,
        robot: str,
        bag: TripBag,
        policies: Policies,
        recent: Mapping[str, Recent],
        findings: Findings,
        shadow: bool = False,
        commands: Commands | None = None,
    ):
        self._robot, self._policies, self._recent = robot, policies, recent
        self._findings, self._shadow, self._commands = findings, shadow, commands
        self._infos = bag.infos[robot]
        identities = (bag.shadows if shadow else bag.identities)[robot]
        self._identities = {id_of(each): each for each in reversed(identities)}
        self._controllers: dict[tuple[int, int, int, int], SensorController] = {}
        self.policies: dict[str, Policy] = {}
        """Those that decided, by their hash."""
        self.seen: Counter[tuple[int, int]] = Counter()
        """By run and episode: the decisions in the bag."""
        self.made: Counter[tuple[int, int]] = Counter()
        """The same, with those that the steps show to be lost."""
        self._latest_s: dict[tuple[int, int], float] = {}
        self._last: Decision | None = None
        self._whole = True
        """Whether the bag has held every decision since the policy's state was zero."""
        self._where = Finding(0, 0, 0, robot, None, "")

    def start(self, identity: Identity) -> None:
        self._identities[id_of(identity)] = identity

    def policy_of(self, identity: Identity) -> Policy:
        if identity.sha256 not in self.policies:
            self.policies[identity.sha256] = self._policies.for_robot(self._robot, identity, None)
        return self.policies[identity.sha256]

    def repeat(self, decision: Decision, time_s: float, where: Finding) -> None:
        last, trip = self._last, (where.run, decision.episode)
        same_trip = bool(last and last[:2] == decision[:2])
        # After a swap, the steps count from 0 again within the same trip.
        goes_on = (
            last and same_trip and last.policy == decision.policy and last.step < decision.step
        )
        lost = decision.step - (last.step + 1 if last and goes_on else 0)
        if not goes_on and decision.time_s <= self._latest_s.get(trip, -math.inf):
            return  # a copy
        self._last, self._where = decision, where._replace(step=decision.step)
        self._latest_s[trip] = decision.time_s
        self.seen[trip] += 1
        self.made[trip] += 1 + lost
        self._whole = not lost and (self._whole or not goes_on)
        try:
            controller, inputs = self._controller_for(decision)
        except Lacking as lacking:
            self._note("moves", "unverifiable", f"the bag lacks {lacking}.")
            return
        if not (same_trip if self._commands else goes_on):
            controller.reset(decision.episode)
        controller.episode.step = decision.step

        def readings() -> Readings:
            return readings_of(decision, time_s, inputs, controller.description, self._recent)

        if self._commands:
            self._compare(controller, decision, readings, time_s)
        elif len(decision.observation) != controller.description.size:
            self._note("moves", "different", "its observation is not of the policy's size.")
        else:
            self._check_observation(controller, decision, readings, after_gap=lost > 0)
            self._check_move(controller, decision)

    def _check_observation(
        self,
        controller: SensorController,
        decision: Decision,
        readings: Callable[[], Readings],
        after_gap: bool,
    ) -> None:
        recorded, slots = decision.observation, controller.description.slots
        try:
            rebuilt = controller.observe(readings())
        except Lacking as lacking:
            self._note("observations", "unverifiable", f"the bag lacks {lacking}.")
            return
        except BadReading as error:
            self._note("observations", "different", f"its readings give no observation. {error}")
            return
        finally:
            controller.builder.resume(recorded, decision.step + 1)
        unlike = ~(np.abs(rebuilt - recorded) <= EXACT * (1 + np.abs(rebuilt)))
        if after_gap:  # what it remembers of lost decisions cannot be checked
            for slot in slots:
                fresh = 0 if slot.term.source.startswith("last_") else slot.size
                unlike[slot.start : slot.span.stop - fresh] = False
            unlike[slots[-1].span.stop :] = False
        if not unlike.any():
            self._note("observations", "confirmed")
            return
        at, role = int(unlike.argmax()), controller.policy.role
        name = next(each.name for each in role.fields if at < role.span(each.name).stop)
        text = (
            f"the bag has {recorded[at]:.6g} at {name}[{at - role.index(name)}], and its sensors "
            f"give {rebuilt[at]:.6g}."
        )
        self._note("observations", "different", text)

    def _check_move(self, controller: SensorController, decision: Decision) -> None:
        policy = controller.policy
        fits = len(decision.output) == len(policy.metadata.extras[MODEL_OUTPUT])
        if policy.metadata.state_size and not self._whole:
            self._note(
                "moves", "unverifiable", "the bag lacks an earlier decision, and so its state."
            )
        else:
            try:
                self._note("moves", *_judge(controller, decision, fits))
            except UserError as error:
                self._note("moves", "different", str(error))
        if fits:
            controller.follow(decision.output, decision.velocity)

    def _compare(
        self,
        controller: SensorController,
        decision: Decision,
        readings: Callable[[], Readings],
        time_s: float,
    ) -> None:
        assert self._commands
        try:
            step = controller.step(readings())
        except Lacking as lacking:
            self._note("moves", "unverifiable", f"the bag lacks {lacking}.")
            self._commands.skip("for a message that the bag lacks")
        except UserError as error:
            self._note("moves", "different", str(error))
            self._commands.skip(*refusal(error, time_s))
            if not isinstance(error, BadReading):
                controller.reset(decision.episode)
        else:
            theirs, name = decision.velocity, controller.policy.name
            self._commands.add(time_s, decision.pose, step.velocity, step.output, theirs)
            text = f"the bag has {_tell(theirs)}, and {name} would command {_tell(step.velocity)}."
            self._note("moves", "confirmed" if _close(step.velocity, theirs) else "different", text)

    def _controller_for(self, decision: Decision) -> tuple[SensorController, Sequence[InputInfo]]:
        """With the inputs that the decision's stamps are of."""
        if not (identity := self._identities.get(decision.policy)):
            raise Lacking("the message that names its policy")
        key = decision.run, 0 if self._commands else decision.policy, identity.seed, identity.robot
        for info in reversed(self._infos):
            ran, inputs = info.policy, info.inputs
            if self._shadow:
                ran, inputs = info.shadow_policy, info.shadow_inputs
            if (info.run, ran, len(inputs)) == (
                decision.run,
                identity.sha256,
                len(decision.stamps_s),
            ):
                break
        else:
            raise Lacking("the message on agent/info that names its inputs")
        if key not in self._controllers:
            policy = self._commands.policy if self._commands else self.policy_of(identity)
            self._controllers[key] = SensorController(policy, *key[2:], base=info.base)
        return self._controllers[key], inputs

    def _note(self, subject: Subject, verdict: Verdict, text: str = "") -> None:
        self._findings.note(subject, verdict, self._where._replace(text=text), self._shadow)


def _judge(controller: SensorController, decision: Decision, fits: bool) -> tuple[Verdict, str]:
    step, name = controller.step_from(decision.observation), controller.policy.name
    if not (fits and _close(step.output, decision.output)):
        theirs, ours = abridged(decision.output.tolist()), abridged(step.output.tolist())
        return "different", f"the bag has the output {theirs}, and {name} gives {ours}."
    if _close(step.velocity, decision.velocity):
        return "confirmed", ""
    if controller.adopt_choice(step, decision.velocity):
        return "within_rounding", ""
    theirs, ours = _tell(decision.velocity), _tell(step.velocity)
    return "different", f"the bag has {theirs}, and {name} gives {ours}."


def _close(ours: Any, theirs: Any) -> bool:
    return bool((np.abs(np.subtract(ours, theirs)) <= TOLERANCE * (1 + np.abs(ours))).all())


def _tell(velocity: Velocity) -> str:
    shown = zip(TWIST, velocity[: 3 if velocity.lateral_m_s else 2], strict=False)
    return " ".join(f"{axis}={value:.4g}" for axis, value in shown)
