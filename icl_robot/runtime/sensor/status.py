"""What an agent that follows its sensors sees, decides and believes, by name and for people."""

from icl_robot.runtime.sensor.agent import DISARMED, SensorAgent
from icl_robot.runtime.sensor.work import WorkTally


def describe(agent: SensorAgent, now: float) -> tuple[str, dict[str, dict[str, object]]]:
    """A summary, and groups of named values."""
    goal: dict[str, object] = {}
    if trip := agent.trip:
        goal = {"episode": trip.episode, "decisions": trip.decisions}
        if trip.sent:
            point = trip.sent.pose.point
            goal |= {"x_m": point.real, "y_m": point.imag, "frame": trip.sent.frame}
            goal |= {"remaining_m": trip.remaining_m}
    if agent.last_result:
        goal["last_outcome"] = agent.last_result.outcome
    groups: dict[str, dict[str, object]] = {
        "goal": goal,
        "command": agent.velocity._asdict(),
        "input_ages_s": {each.name: now - each.taken_s for each in agent.inputs.all},
    }
    if trip and (decision := agent.last_decision) and decision.episode == trip.episode:
        slots = agent.description.slots
        groups["observation"] = {slot.name: decision.observation[slot.span] for slot in slots}
        groups["output"] = {"unscaled": decision.output}
    for row in agent.controller.estimates(agent.controller.estimator.table().keys):
        groups["site_reward" if row.key else "trip_reward"] = row._asdict()
    if work := agent.work:
        tally = WorkTally()
        tally.add(work.state(agent.run))
        best = tally.best(list(work.settings.stations))
        groups["work"] = {"stage": work.stage, "place": work.place, "pay": tally.pay, "best": best}
    return _summary(agent), groups


def _summary(agent: SensorAgent) -> str:
    if (work := agent.work) and not agent.trip:
        return work.idle or f"It stands. Its work: {work.stage}, {work.place}."
    if not agent.trip:
        idle = "It has no goal." if agent.description.needs_goal else "It starts when it is armed."
        if not agent.description.needs_goal and agent.report and agent.report.armed:
            idle = "To start it again, run `icl-robot stop`, `reset` and `arm` with its name."
        last = agent.last_result
        if last and agent.report and agent.report.armed and last.reason.startswith(DISARMED):
            last = last.model_copy(update={"reason": DISARMED})  # its advice has been followed
        return f"{idle} {last or ''}".strip()
    if not agent.driving:
        return "Its goal waits for the robot to be armed, or for the goal's frame to be known."
    if agent.waiting:
        return f"It commands nothing. {agent.waiting}"
    if agent.report and agent.report.hold:
        return f"The watchdog holds it back. {agent.report.hold.text}"
    return "It follows its policy."
