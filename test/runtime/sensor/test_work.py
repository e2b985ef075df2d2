import pytest

from icl_robot.runtime.sensor.work import Work, WorkTally
from icl_robot.settings.fleet import OrderSystemSettings, WorkSettings
from icl_robot.simulation.order_system import OrderSystem

SITE = WorkSettings(
    stations={"near": (1, 0), "far": (2, 0)}, dropoffs={"out": (0, 0), "spare": (0, 5)}
)


class Worker:
    """A robot whose every drive takes 8 s."""

    def __init__(self, orders=None, run=1):
        self.work = Work(SITE, {"near": "out", "far": "out"}, 0)
        self.orders, self.run, self.now = orders, run, 0.0
        self.drive()

    def drive(self, outcome="reached"):
        while self.work.next_goal(0j, self.now) is None:
            self.now += 0.5
        place, self.now = self.work.place, self.now + 8
        self.work.on_result(outcome, self.now)
        pay = self.orders and self.orders.on_work("r", self.state, self.now)
        if pay is not None:
            self.work.on_reward(pay)
        return place

    @property
    def state(self):
        return self.work.state(self.run)


def orders(**given):
    return OrderSystem(OrderSystemSettings(robots=["r"], stations=list(SITE.stations), **given), 0)


def test_a_job_teaches_its_pay_a_minute_once():
    worker = Worker(system := orders())
    station, dropoff, _ = worker.drive(), worker.drive(), worker.drive()
    state = worker.state
    assert (dropoff, state.outcomes, state.pay) == ("out", {"delivered": 1}, system.delivered)
    assert state.table.keys == (list(SITE.stations).index(station),)
    assert state.table.means == pytest.approx([60 * system.delivered / 20])
    assert system.on_work("r", state, worker.now) is None


def test_with_no_order_system_it_works_on_and_learns_nothing_until_late_pay_comes():
    worker = Worker()
    assert [worker.drive() for _ in range(4)][1::2] == ["out", "out"]
    worker.work.next_goal(0j, worker.now + 2)
    assert (worker.state.outcomes, worker.state.table.keys) == ({"delivered": 2}, ())
    worker.work.on_reward(5)
    assert worker.state.table.means == pytest.approx([15])


def test_an_empty_station_pays_zero_and_is_left_for_another():
    worker = Worker(orders(loads_per_min=(0, 0)))
    assert {worker.drive(), worker.drive()} == set(SITE.stations)
    assert (worker.state.outcomes, worker.state.table.means) == ({"empty": 1}, (0,))


def test_a_blocked_station_is_given_up_but_a_load_never_is():
    worker = Worker(orders())
    assert worker.drive("no_progress") != worker.drive()
    assert [worker.drive(x) for x in ("no_progress", "interrupted", "reached")] == [
        "out",
        "spare",
        "spare",
    ]
    worker.drive()
    state = worker.state
    assert (state.outcomes, state.missed_goals) == ({"unreached": 1, "delivered": 1}, 2)
    assert state.table.means == (0,), "an interrupted job's duration says nothing"


def test_a_robot_that_restarts_with_a_load_delivers_it_first():
    Worker(system := orders()).drive()
    assert system.delivered == 0
    assert Worker(system, run=2).state.pay == system.delivered > 0


def test_a_delivery_that_the_order_system_slept_through_is_not_paid_with_the_next():
    worker = Worker(system := orders())
    worker.drive()
    worker.orders = None
    worker.drive()
    worker.orders = system
    worker.drive()
    first = system.delivered
    worker.drive()
    assert 0 < worker.state.pay == system.delivered - first < system.delivered


def test_a_robot_that_comes_second_finds_less_and_rates_differ_and_change():
    near, far = orders(loads_per_min=(1000, 2000), change_s=100).stations.values()
    rate = near.loads_per_min(0)
    assert near.take(0) == pytest.approx(rate / 2, rel=0.15)
    assert near.take(0.6) < rate / 20
    assert len({rate, far.loads_per_min(0), near.loads_per_min(10_000)}) == 3


def test_totals_survive_a_restart_and_lost_messages():
    worker, tally = Worker(orders()), WorkTally()
    for _ in range(5):
        worker.drive()
    assert tally.add(worker.state) == ["delivered"]
    assert tally.add(worker.state) == []
    tally.add(worker.state.model_copy(update={"run": 2}))
    assert (tally.outcomes, tally.pay) == ({"delivered": 4}, 2 * worker.state.pay)
