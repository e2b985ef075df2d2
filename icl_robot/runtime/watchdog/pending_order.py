"""The operator's side: resends an order to one watchdog until it is obeyed, and never after."""

from icl_robot.runtime.watchdog.protocol import Order, OrderType, Report
from icl_robot.runtime.watchdog.reasons import Reason

NEEDS_OPERATOR = (
    Reason.EMERGENCY, Reason.UNPLACED, Reason.RANGE_SPENT, Reason.POSE_TILTED, Reason.COARSE_STAMPS,
)  # fmt: skip
PLACING = (OrderType.PLACE, OrderType.PLACE_BY_NAME)


class PendingOrder:
    def __init__(self, order_type: OrderType):
        self._order_type = order_type
        self.report: Report | None = None
        self.obeyed: bool | None = None
        """False once the operator must decide again, as when the robot has stopped meanwhile."""

    def on_report(self, report: Report) -> Order | None:
        last = self.report or report
        if last.process == report.process and report.token < last.token:
            return None
        self.report = report
        if self.obeyed is not None:
            return None
        emergency = report.arm_blocker is Reason.EMERGENCY
        if self._order_type is OrderType.RESET and not emergency:
            self.obeyed = True
        elif report.armed:
            self.obeyed = self._order_type is OrderType.ARM
        elif (last.process, last.epoch) != (report.process, report.epoch):
            in_one_step = (report.process, report.epoch) == (last.process, last.epoch + 1)
            self.obeyed = self._order_type in PLACING and in_one_step and not emergency
        elif self._needs_operator(report):
            self.obeyed = False
        return Order(report.token, report.run, self._order_type) if self.obeyed is None else None

    def _needs_operator(self, report: Report) -> bool:
        if self._order_type is OrderType.PLACE:
            return report.elsewhere
        return self._order_type is OrderType.ARM and report.arm_blocker in NEEDS_OPERATOR

    @property
    def failure_text(self) -> str:
        """Why the robot has not obeyed."""
        if self.report is None:
            return "Its watchdog is silent. Start `icl-robot robot` on it, and check the network."
        if self.report.armed:
            return (
                "It is armed, so it cannot have just been placed. Leave it out, or stop it first."
            )
        if self._order_type is OrderType.RESET:
            return "The stop is still being sent, or its file cannot be changed. See its log."
        if self._order_type is OrderType.PLACE and self.report.elsewhere:
            otherwise = " Otherwise run `icl-robot arm`." * self.report.located
            return (
                "Its odometry shows that it has left its start cell. Once you have carried it "
                f"back, run `icl-robot arm --at-start` with its name.{otherwise}"
            )
        if self.obeyed is False and self.report.arm_blocker not in NEEDS_OPERATOR:
            return f"It was stopped or restarted meanwhile. {self.report.advice}"
        if self._order_type in PLACING and not self.report.still:
            return Reason.MOVING.text
        if self.report.arm_blocker:
            return self.report.arm_blocker.text
        return "The order does not reach it within timeout_s. Check the network."
