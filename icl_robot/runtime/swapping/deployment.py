"""Which policy a robot runs and what each has learned there, through swaps and restarts.

A swap has three stages. A subprocess tests the file, and a thread loads it. The agent gives the
policy a dry run, and switches to it. The thread then stores the choice, and only after that is the
swap confirmed.
"""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

from icl_robot.errors import UserError
from icl_robot.estimator import Estimator, Table
from icl_robot.policy.file import MAX_BYTES, Policy
from icl_robot.runtime.controller import Controller
from icl_robot.runtime.estimator_store import EstimatorStore
from icl_robot.runtime.protocol import EstimatorUpdate
from icl_robot.runtime.swapping.comparison import Disagreement, compare_rewards
from icl_robot.runtime.swapping.policy_store import PolicyName, PolicyStore, SwapHistory
from icl_robot.runtime.swapping.protocol import SwapReply, SwapRequest
from icl_robot.runtime.swapping.trial_load import try_loading
from icl_robot.settings.files import read_bytes
from icl_robot.settings.nodes import AgentSettings
from icl_robot.settings.shipped import find_policy

TRIAL_S = 5.0
"""How long a new policy's inputs may take to arrive."""
ROLLBACK_TRIAL_S = 1.0
"""After this a rollback goes ahead whatever its inputs do."""


class Swappable(Protocol):
    """An agent of either kind."""

    shadow: Any
    """With a `controller` and a `tally`, or None."""

    @property
    def controller(self) -> Controller: ...

    @property
    def slack_s(self) -> float:
        """How long the agent could be blocked right now without affecting the robot."""

    def check_candidate(self, policy: Policy, shadow: bool) -> float:
        """The policy's time budget for a decision. Raises UserError if it does not fit.

        It is called from another thread.
        """

    def propose(self, policy: Policy, table: Table | None, shadow: bool) -> None:
        """Make the policy the candidate, which moves nothing."""

    def objection(self, now: float) -> tuple[str, bool] | None:
        """Why the candidate cannot take over just now, and whether that is only temporary."""

    def promote(self) -> None: ...

    def withdraw(self) -> None: ...


@dataclass
class Loaded:
    policy: Policy
    content: bytes
    table: Table | None = None
    rewards: Estimator = field(default_factory=Estimator)
    """The rewards of this robot's own episodes. Unlike `table`, never faded or from training."""
    site: str = ""
    """The map that both were learned on."""
    estimator_store: EstimatorStore | None = None

    @property
    def name(self) -> PolicyName:
        return PolicyName(path=str(self.policy.path), sha256=self.policy.sha256)

    def close(self) -> None:
        if self.estimator_store:
            self.estimator_store.close()


@dataclass
class _Swap:
    request: SwapRequest
    work: "Future[Any] | None"
    """What the thread is doing for it, if anything."""
    reply: SwapReply
    candidate: Loaded | None = None
    deadline_s: float = 0.0
    outcome: str = ""
    """Set once it has taken effect."""


class Deployment:
    def __init__(self, settings: AgentSettings, robot: str, warn: Callable[[str], None]):
        self._settings, self._robot, self._warn = settings, robot, warn
        self._store = PolicyStore(settings.state_folder if settings.remember else None, robot)
        self._thread = ThreadPoolExecutor(1, "swap")
        self._swap: _Swap | None = None
        self._replies: dict[int, SwapReply] = {}
        self._unstored: dict[str, tuple[Table | None, Estimator, str]] = {}
        """In a simulation, what each policy had learned when it was swapped out."""
        self._site = ""
        self.changes = 0
        """Increases whenever the running policy, the shadow or the candidate changes."""
        path = find_policy(settings.policy)
        configured = self._load(read_bytes(path, MAX_BYTES), path)
        self.history = SwapHistory(configured=configured.policy.sha256, current=configured.name)
        self.current = configured
        self.shadow: Loaded | None = None
        self._outgoing: Loaded | None = None
        self._compared = Table()
        self._restore(configured)
        self._load_estimator(self.current, first=True)

    @property
    def busy(self) -> bool:
        return self._swap is not None

    @property
    def contents(self) -> dict[str, bytes]:
        """The files that a recorder may still ask for, by SHA-256."""
        held = self.current, self.shadow, self._outgoing
        return {each.policy.sha256: each.content for each in held if each}

    def start_shadow(self, agent: Swappable) -> None:
        """Restart the shadow that was running before the agent restarted."""
        if shadow := self.shadow:
            try:
                agent.check_candidate(shadow.policy, True)
            except UserError as error:
                self._warn(f"The shadow {shadow.name} is dropped. {error}")
                self.shadow, self.history = None, self.history.model_copy(update={"shadow": None})
            else:
                agent.propose(shadow.policy, None, True)
                agent.promote()

    def learned(self, agent: Swappable, update: EstimatorUpdate) -> None:
        kind = update.estimate.key if self.current.policy.metadata.sensors else 0
        self.current.rewards.update(kind, update.reward)
        self._store_estimator(agent)

    def forget(self, agent: Swappable) -> None:
        agent.controller.forget()
        self.current.rewards = Estimator()
        self._store_estimator(agent)

    def move_to(self, agent: Swappable, site: str) -> bool:
        """Set the floor's map. Returns whether an estimator from another map was reset."""
        current, self._site = self.current, site
        if not site or site == current.site:
            return False
        elsewhere, current.site = bool(current.site), site
        if elsewhere:
            agent.controller.forget()
            current.rewards, self._compared = Estimator(), Table()
        if current.estimator_store:
            current.estimator_store.move_to(site)
            if current.estimator_store.path.exists():
                self._store_estimator(agent)
        return elsewhere

    def describe(self, agent: Swappable) -> dict[str, dict[str, object]]:
        groups = {}
        if other := self.history.compared:
            groups["comparison"] = compare_rewards(
                self.current.rewards.table(), self._compared, str(other)
            )
        if self.shadow and agent.shadow:
            tally: Disagreement = agent.shadow.tally
            name, figures = str(self.shadow.name), tally.figures()
            text = f"Its shadow is {name}. {figures['text']}"
            groups["shadow"] = {"policy": name, **figures, "text": text}
        return groups

    def on_request(self, agent: Swappable, request: SwapRequest) -> SwapReply:
        if request.id in self._replies:
            return self._replies[request.id]
        if swap := self._swap:
            if swap.request.id == request.id:
                return swap.reply
            if swap.work:
                return _reply(request, "working", "It waits for an earlier swap.")
            self._refuse(agent, swap, "A later request took its place.")
        if request.id == self.history.request:
            return _reply(request, "done", f"It restarted meanwhile, and runs {self.current.name}.")
        waiting = _reply(request, "working", "It is loading and timing the file.")
        self._swap = swap = _Swap(request, None, waiting)
        if request.policy is not None:
            swap.work = self._thread.submit(self._prepare, agent, request.policy, request.shadow)
        elif request.shadow and self.shadow:
            outcome = f"It no longer runs the shadow {self.shadow.name}."
            self.shadow = agent.shadow = None
            self._commit(swap, self.history.model_copy(update={"shadow": None}), outcome)
        elif request.shadow:
            self._refuse(agent, swap, "It has no shadow.")
        elif self.history.earlier:
            swap.work = self._thread.submit(self._prepare_rollback, agent, self.history.earlier[-1])
        else:
            hint = " To end its shadow, add --shadow." * bool(self.shadow)
            self._refuse(agent, swap, f"It has no policy from before {self.current.name}.{hint}")
        return swap.reply

    def poll(self, agent: Swappable, now: float) -> None:
        """Advance any swap in progress. Call it between decisions, with the steady time."""
        if not (swap := self._swap) or (swap.work and not swap.work.done()):
            return
        work, swap.work = swap.work, None
        if swap.outcome:
            if work and (error := work.exception()):
                self._finish(swap, "unstored", f"{swap.outcome} A restart will undo that. {error}")
            else:
                self._finish(swap, "done", swap.outcome)
            return
        rollback = swap.request.policy is None
        try:
            if work:
                swap.candidate = candidate = work.result()
                swap.deadline_s = now + (ROLLBACK_TRIAL_S if rollback else TRIAL_S)
                agent.propose(candidate.policy, candidate.table, swap.request.shadow)
                self.changes += 1
            if objection := agent.objection(now):
                text, passing = objection
                if passing or now < swap.deadline_s:
                    swap.reply = _reply(swap.request, "working", text)
                    return
                if not rollback:
                    raise UserError(text)
        except Exception as error:  # whatever a candidate raises, the running policy goes on
            self._refuse(agent, swap, str(error))
            return
        self._take_over(agent, swap)

    def close(self) -> None:
        """A swap that has taken effect is still stored."""
        if self._swap and self._swap.outcome and self._swap.work:
            self._swap.work.exception()
        self._thread.shutdown(wait=False)
        self.current.close()

    def _take_over(self, agent: Swappable, swap: _Swap) -> None:
        new, old = swap.candidate, self.current
        assert new
        if swap.request.shadow:
            agent.promote()
            self.shadow, history = new, self.history.model_copy(update={"shadow": new.name})
            self._commit(swap, history, f"It runs {new.name} as a shadow, which moves nothing.")
            return
        old.table, self._compared = agent.controller.estimator.table(), old.rewards.table()
        if not old.estimator_store:
            self._unstored[old.policy.sha256] = old.table, old.rewards, old.site
        agent.promote()
        self.current, self.shadow, self._outgoing = new, None, old
        self.move_to(agent, self._site)
        self._thread.submit(old.close)
        rollback = swap.request.policy is None
        history = self.history.rolled_back() if rollback else self.history.swapped(new.name)
        self._commit(swap, history, f"It runs {new.name}{' again' * rollback}, not {old.name}.")

    def _commit(self, swap: _Swap, history: SwapHistory, outcome: str) -> None:
        self.history = history.model_copy(update={"request": swap.request.id})
        swap.outcome, swap.work = outcome, self._thread.submit(self._store.save, self.history)
        self.changes += 1

    def _refuse(self, agent: Swappable, swap: _Swap, reason: str) -> None:
        if swap.candidate:
            agent.withdraw()
            self._thread.submit(swap.candidate.close)
            self.changes += 1
        self._finish(swap, "refused", reason)

    def _finish(self, swap: _Swap, state: Any, text: str) -> None:
        swap.reply = self._replies[swap.request.id] = _reply(swap.request, state, text)
        self._swap = None
        if state != "done":
            self._warn(f"A swap was {state}. {text}")

    def _prepare(self, agent: Swappable, name: str, shadow: bool) -> Loaded:
        """In the thread."""
        path = find_policy(name)
        content = read_bytes(path, MAX_BYTES)
        timing = try_loading(content, path, self._settings.providers)
        if timing.load_s > (slack_s := agent.slack_s):
            raise UserError(
                f"Loading {path} would block the running policy for {timing.load_s:.2f} s, and "
                f"over {slack_s:.2f} s would interrupt its motion. Stop the robot first."
            )
        new = self._load(content, path)
        if new.policy.sha256 == self.current.policy.sha256:
            raise UserError(f"It runs {self.current.name} already, and that is the same file.")
        if timing.decision_s > (budget_s := agent.check_candidate(new.policy, shadow)):
            raise UserError(
                f"{path} takes {1000 * timing.decision_s:.3g} ms to decide, and this robot has "
                f"{1000 * budget_s:.3g} ms for that. Use a smaller network."
            )
        for each in (self.current, new):
            self._store.keep(each.name, each.content)
        return new if shadow else self._load_estimator(new)

    def _prepare_rollback(self, agent: Swappable, name: PolicyName) -> Loaded:
        """In the thread."""
        if (last := self._outgoing) and last.policy.sha256 == name.sha256:
            old = Loaded(last.policy, last.content)
        else:
            old = self._load(self._store.read(name), Path(name.path))
        agent.check_candidate(old.policy, False)
        return self._load_estimator(old)

    def _load(self, content: bytes, path: Path) -> Loaded:
        return Loaded(Policy(content, path, self._settings.providers), content)

    def _load_estimator(self, loaded: Loaded, first: bool = False) -> Loaded:
        """Add what the policy has learned on this robot."""
        sha256 = loaded.policy.sha256
        if self._settings.remember:
            loaded.estimator_store = estimator_store = self._estimator_store(sha256, first)
            loaded.table = estimator_store.load()
            loaded.rewards, loaded.site = (
                Estimator(table=estimator_store.rewards),
                estimator_store.site,
            )
        elif sha256 in self._unstored:
            loaded.table, loaded.rewards, loaded.site = self._unstored[sha256]
        return loaded

    def _estimator_store(self, sha256: str, first: bool) -> EstimatorStore:
        return EstimatorStore(self._settings.state_folder, self._robot, sha256, self._warn, first)

    def _store_estimator(self, agent: Swappable) -> None:
        if estimator_store := self.current.estimator_store:
            estimator_store.store(agent.controller.estimator.table(), self.current.rewards.table())

    def _restore(self, configured: Loaded) -> None:
        """Restore the swaps from before a restart. A changed configured policy counts as a swap."""
        name = configured.name
        try:
            if not (history := self._store.load()):
                return
            if history.configured != name.sha256:
                history = history.model_copy(update={"configured": name.sha256})
                if history.current.sha256 != name.sha256:
                    self._warn(f"Its settings now name {name}, which replaces {history.current}.")
                    history = history.swapped(name)
                self._store.keep(name, configured.content)
                self._store.save(history)
            current, shadow = (
                self._load(self._store.read(each), Path(each.path)) if each else None
                for each in (history.current, history.shadow)
            )
        except UserError as error:
            self._warn(f"Its earlier swaps cannot be restored, so it runs {name}. {error}")
            return
        assert current
        self.history, self.current, self.shadow = history, current, shadow
        if current.policy.sha256 != name.sha256:
            self._warn(f"It runs {current.name} in place of {name}, since a swap.")
        if history.compared:
            estimator_store = self._estimator_store(history.compared.sha256, first=False)
            estimator_store.load()
            estimator_store.close()
            self._compared = estimator_store.rewards


def _reply(request: SwapRequest, state: Any, text: str) -> SwapReply:
    return SwapReply(id=request.id, state=state, text=text)
