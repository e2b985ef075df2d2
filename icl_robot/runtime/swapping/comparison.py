"""How one policy compares with another on the same robot: by its rewards, or as a shadow."""

import math

import numpy as np

from icl_robot.estimator import Table
from icl_robot.games.actions import ActionValue
from icl_robot.runtime.watchdog.protocol import Velocity
from icl_robot.settings.robots import Base

FEWEST_EPISODES = 10
DISAGREEMENT = 0.1
"""Two velocities disagree if they differ by this fraction of the base's limit, in speed or turn."""


def pooled(table: Table) -> tuple[float, float, float]:
    """The count, mean and deviation of a table that has rows, over all its keys."""
    mean = float(np.average(table.means, weights=table.counts))
    spreads = np.add(table.variances, np.subtract(table.means, mean) ** 2)
    return sum(table.counts), mean, math.sqrt(np.average(spreads, weights=table.counts))


def compare_rewards(new: Table, old: Table, old_name: str) -> dict[str, object]:
    """Compare mean rewards, as figures and a sentence, for the new policy's commonest key."""
    key = max(zip(new.counts or old.counts or [0], new.keys or old.keys or [0], strict=True))[1]
    (count, mean, variance), (old_count, old_mean, old_variance) = (
        next((row for each, *row in _rows(table) if each == key), (0, 0.0, 0.0))
        for table in (new, old)
    )
    figures: dict[str, object] = {"other_policy": old_name}
    figures |= {"episodes": round(count), "other_episodes": round(old_count)}
    if min(count, old_count) < FEWEST_EPISODES:
        text = (
            f"Too few episodes to compare with {old_name}: {count:.0f} against {old_count:.0f}, "
            f"and each needs {FEWEST_EPISODES}."
        )
        return figures | {"verdict": "too few", "text": text}
    # Welch's interval, with Student's t for the smaller sample to first order in 1 / n.
    error = math.sqrt(variance / (count - 1) + old_variance / (old_count - 1))
    ci95, gain = (1.96 + 2.7 / (min(count, old_count) - 1)) * error, mean - old_mean
    verdict = "unclear" if abs(gain) <= ci95 else "better" if gain > 0 else "worse"
    words = "No clear difference from" if verdict == "unclear" else f"{verdict.title()} than"
    text = (
        f"{words} {old_name}: a mean reward of {mean:.3g} over {count:.0f} episodes against "
        f"{old_mean:.3g} over {old_count:.0f}, or {gain:+.2g} ± {ci95:.2g} (95%)."
    )
    figures |= {"mean_reward": mean, "other_mean_reward": old_mean, "ci95": ci95}
    return figures | {"verdict": verdict, "text": text}


def _rows(table: Table) -> "zip[tuple[int, float, float, float]]":
    return zip(table.keys, table.counts, table.means, table.variances, strict=True)


class Disagreement:
    """A tally of a shadow policy's decisions against the running one's."""

    def __init__(self) -> None:
        self.decisions = self.disagreed = self.held = 0
        self.missed = 0
        """Decisions that the shadow could not make, for a stale input or a NaN."""
        self._sums: dict[str, float] = {}
        self._largest: dict[str, float] = {}

    def add_velocities(self, running: Velocity, shadow: Velocity, held: bool, base: Base) -> None:
        speed_m_s = abs(shadow.planar - running.planar)
        turn_rad_s = abs(shadow.angular_rad_s - running.angular_rad_s)
        share = max(speed_m_s / base.top_speed_m_s, turn_rad_s / base.turn_rad_s)
        self._add(share > DISAGREEMENT, {"speed_m_s": speed_m_s, "turn_rad_s": turn_rad_s})
        self.held += held

    def add_actions(self, running: ActionValue, shadow: ActionValue) -> None:
        gaps = (
            {"distance": math.dist(running, shadow)}
            if isinstance(running, tuple) and isinstance(shadow, tuple)
            else {}
        )
        self._add(running != shadow, gaps)

    def figures(self) -> dict[str, object]:
        """With the key `text`, which says the same in words."""
        count = self.decisions
        figures: dict[str, object] = {"decisions": count, "missed": self.missed}
        missed = f" It could not make {self.missed:,} more." * bool(self.missed)
        if not count:
            return figures | {"text": f"It has made no decision yet.{missed.replace(' more', '')}"}
        means = {name: total / count for name, total in self._sums.items()}
        figures["disagreed"] = self.disagreed / count
        figures |= {f"mean_{name}": value for name, value in means.items()}
        figures |= {f"largest_{name}": value for name, value in self._largest.items()}
        text = f"It disagreed in {self.disagreed / count:.0%} of {count:,} decisions"
        if "speed_m_s" in means:
            figures["held"] = self.held / count
            text += (
                f". Over all, its velocity differed by {means['speed_m_s']:.2f} m/s and "
                f"{means['turn_rad_s']:.2f} rad/s on average, and the watchdog would have held it "
                f"back in {self.held / count:.0%}"
            )
        elif means:
            text += f", and its actions lay {means['distance']:.2g} from the others on average"
        return figures | {"text": f"{text}.{missed}"}

    def _add(self, disagreed: bool, gaps: dict[str, float]) -> None:
        self.decisions, self.disagreed = self.decisions + 1, self.disagreed + disagreed
        for name, gap in gaps.items():
            self._sums[name] = self._sums.get(name, 0.0) + gap
            self._largest[name] = max(self._largest.get(name, 0.0), gap)
