"""A replay's outcome, as JSON and in words."""

from typing import Any, get_args

from icl_robot.recording.grid.replay import Replay
from icl_robot.recording.replay.findings import Findings, Verdict
from icl_robot.recording.replay.policies import tell


def findings_as_json(findings: Findings) -> dict[str, Any]:
    firsts = {
        f"first_{verdict}": [
            {name: value for name, value in each._asdict().items() if name != "place"}
            for each in first
        ]
        for verdict, first in findings.first.items()
    }
    return {
        "verdict": findings.verdict,
        "checked": {
            subject: {verdict: counts[verdict] for verdict in get_args(Verdict)}
            for subject, counts in findings.counts.items()
        },
        **firsts,
    }


def as_json(replay: Replay) -> dict[str, Any]:
    bag = replay.bag
    return {
        **findings_as_json(replay.findings),
        **bag.score().model_dump(),
        "policies": [
            {"robot": each.robot, "path": str(each.policy.path), "sha256": each.policy.sha256}
            for each in replay.players
        ],
        "people": replay.people,
        "losses": bag.losses(),
        "compared": replay.compared,
    }


def in_words(replay: Replay) -> str:
    bag = replay.bag
    lines = [f"{bag.path}: {bag.score()}."]
    for player in replay.players:
        role = "ran" if player.own else "is compared with"
        shadow = " as a shadow" * player.shadow
        lines.append(f"{player.robot} {role} {tell(player.policy)}{shadow}.")
    lines += [
        f"{name} named no policy, as a person does, and is left out." for name in replay.people
    ]
    lines += bag.losses() + findings_in_words(replay.findings, replay.compared)
    return "\n".join(lines)


def findings_in_words(findings: Findings, compared: bool) -> list[str]:
    lines = []
    width = max(11, *(len(subject) + 2 for subject in findings.counts))
    for subject, counts in sorted(findings.counts.items(), key=lambda item: item[0] != "moves"):
        words = {"confirmed": "the same"} if compared else {}
        parts = (f"{n:,} {words.get(v, v.replace('_', ' '))}" for v, n in counts.items() if n)
        lines.append(f"  {subject:{width}}{', '.join(parts)}")
    different, unverifiable = findings.first["different"], findings.first["unverifiable"]
    if unverifiable:
        lines.append(f"A gap leaves part of it unverifiable. The first: {unverifiable[0]}")
    if compared and different:
        lines += ["It would first have acted differently here:", *(f"  {x}" for x in different)]
    elif different:
        lines.append(f"The first difference: {different[0]}")
    elif not unverifiable:
        lines.append(
            "It would have acted the same." if compared else "Every decision is confirmed."
        )
    return lines
