"""Every robot's state as a table that fits 80 columns, with the reasons below it."""

from typing import Any

from rich.console import Group
from rich.table import Table
from rich.text import Text

from icl_robot.recording.bag.topics import printable

TITLES = ("robot", "state", "goal", "policy", "Hz", "mu", "sigma", "battery", "ages, s")
COLOURS = {"armed": "green", "holding": "yellow", "stopped": "red", "unknown": "magenta"}


def status_table(states: dict[str, dict[str, Any]]) -> Group:
    rows, notes = [], []
    for name, state in states.items():
        ages = (
            f"{key} {_number(age, '.2f')}" for key, age in state.get("input_ages_s", {}).items()
        )
        charge, volts = state.get("battery_percent"), state.get("battery_v")
        cells = (
            state.get("goal") or "",
            (state.get("policy") or "").removesuffix(".onnx"),
            *(_number(state.get(key, ""), ".3g") for key in ("decisions_hz", "mu", "sigma")),
            f"{charge:.0f}%" if charge is not None else f"{volts:.1f} V" if volts else "",
            ", ".join(ages),
        )
        shown = "teleop" if state.get("teleop") else state["state"]
        coloured = Text(shown, COLOURS.get(state["state"], ""))
        rows.append([Text(name), coloured, *(Text(printable(str(cell))) for cell in cells)])
        details = state.get("details", {})
        texts = [state["why"], state.get("drift")]
        texts += [details.get(group, {}).get("text") for group in ("comparison", "shadow")]
        if state["state"] != "unknown" and not state["answers"]:
            texts.append("Its agent does not answer.")
        elif state["state"] == "armed":
            texts.append(state["agent_says"] if not state.get("decisions_hz") else None)
        notes += [Text(printable(f"{name}: {text}")) for text in texts if text]
    table = Table(box=None, pad_edge=False, padding=(0, 1, 0, 0))
    filled = [at for at in range(len(TITLES)) if any(row[at] for row in rows)]
    for at in filled:
        table.add_column(TITLES[at], overflow="fold")
    for row in rows:
        table.add_row(*(row[at] for at in filled))
    return Group(table, *notes)


def _number(value: Any, form: str) -> str:
    return format(value, form) if isinstance(value, float) else "-" if value is None else str(value)
