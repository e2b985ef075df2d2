from recorded_run import altered, where

from icl_robot.recording.grid.bag import Bag
from icl_robot.recording.grid.episode import RobotMessages, Stamp
from icl_robot.runtime.protocol import Action


def test_episodes_are_given_out_long_before_the_bag_is_read(coin, bag_of):
    result = coin[where(coin, "results")[0]]
    said = [altered([result], 0, episode=number)[0] for number in range(3000)]
    bag = Bag(bag_of(said))
    assert max(bag.topics.total() - episode.number for episode in bag.episodes()) < 100


def test_latency_needs_no_agreement_between_clocks():
    hour_ns, ms = 3600 * 10**9, 10**6
    share = RobotMessages(
        observed={1: Stamp(0, 9 * ms, 0), 2: Stamp(2, 21 * ms, 20 * ms)},
        actions={
            Action(0, 0, 1, 0, 0, 0): Stamp(1, 4 * ms, hour_ns + 3 * ms),
            Action(0, 0, 2, 1, 0, 0): Stamp(3, 40 * ms, hour_ns + 25 * ms),
        },
    )
    assert share.latencies_ms() == [3, 5]
