import os
import random

import pytest
import yaml
from mcap.reader import make_reader
from recorded_run import START_NS, where, write_synced
from rosbags.highlevel import AnyReader

from icl_robot.errors import UserError
from icl_robot.recording.bag.formats import read_mcap
from icl_robot.recording.bag.metadata import ROOT, Topic
from icl_robot.recording.bag.writer import BagWriter


def information(bag):
    return yaml.safe_load((bag / "metadata.yaml").read_text())[ROOT]


def test_qos_profiles_are_text_with_numbers_as_humble_needs(coin, bag_of):
    found = information(bag := bag_of(coin))
    assert found["version"] == 8
    for topic in found["topics_with_message_count"]:
        (profile,) = yaml.safe_load(topic["topic_metadata"]["offered_qos_profiles"])
        names = "history", "reliability", "durability", "liveliness"
        assert {type(profile[name]) for name in names} == {int}
    with AnyReader([bag]) as reader:
        (qos,) = reader.connections[0].ext.offered_qos_profiles
    meant = qos.history.name, qos.reliability.name, qos.durability.name, qos.liveliness.name
    assert meant == ("KEEP_LAST", "RELIABLE", "VOLATILE", "AUTOMATIC")


def test_a_file_has_its_version_and_an_index_of_every_message(coin, tmp_path):
    file, _ = write_synced(tmp_path / "bag", coin)
    with file.open("rb") as stream:
        reader = make_reader(stream, validate_crcs=True)
        (record,), summary = reader.iter_metadata(), reader.get_summary()
        assert len(list(reader.iter_messages())) == summary.statistics.message_count == len(coin)
    assert record.name == "rosbag2"
    assert yaml.safe_load(record.metadata["serialized_metadata"])["version"] == 8
    assert all(chunk.message_index_length for chunk in summary.chunk_indexes)


def test_an_empty_last_file_starts_where_the_bag_ends(coin, tmp_path, monkeypatch):
    monkeypatch.setattr("icl_robot.recording.bag.writer.SYNCS_A_FILE", 1)
    write_synced(bag := tmp_path / "bag", coin[: where(coin, "results")[0] + 1])
    first, last = information(bag)["files"]
    assert last["message_count"] == 0
    end_ns = START_NS + first["duration"]["nanoseconds"]
    assert last["starting_time"]["nanoseconds_since_epoch"] == end_ns


def test_a_bag_with_no_message_opens(bag_of):
    with AnyReader([bag_of([])]) as reader:
        assert (reader.message_count, list(reader.messages())) == (0, [])


def test_a_sync_reaches_the_disk_after_the_messages(coin, tmp_path, monkeypatch):
    synced, fsync = [], os.fsync
    monkeypatch.setattr(os, "fsync", lambda file: (synced.append(os.fstat(file)), fsync(file)))
    file, sizes = write_synced(tmp_path / "bag", coin)
    assert [each.st_size for each in synced if each.st_ino == file.stat().st_ino][:-1] == sizes
    assert {tmp_path.stat().st_ino, file.parent.stat().st_ino} <= {each.st_ino for each in synced}


def test_nothing_is_ever_overwritten(coin, bag_of):
    bag = bag_of(coin[:9])
    before = {file: file.read_bytes() for file in bag.iterdir()}
    for path in (bag, bag / "metadata.yaml"):
        with pytest.raises(UserError, match="already exists"):
            BagWriter(path)
    with pytest.raises(UserError, match="Cannot record to"):
        BagWriter(bag / "metadata.yaml" / "inside")
    assert before == {file: file.read_bytes() for file in bag.iterdir()}


def fill(folder, drop_oldest):
    """Up to 100 syncs of 5 kB under a limit of 100 kB. Returns the times of what is left."""
    bag, noise = BagWriter(folder, max_bytes=100_000), random.Random(0)
    latched, stream = (
        Topic("/tb/policy", "a/msg/B", "", latched=True),
        Topic("/scan", "a/msg/B", ""),
    )
    for number in range(1, 101):
        if number in (1, 5, 99):
            bag.write(latched, bytes([number]), number, number)
        bag.write(stream, noise.randbytes(5000), number, number)
        bag.sync()
        if not bag.fits(drop_oldest):
            break
        assert sum(path.stat().st_size for path in folder.iterdir()) <= 100_000
    bag.close()
    listed = information(folder)
    assert sorted(listed["relative_file_paths"]) == sorted(p.name for p in folder.glob("*.mcap"))
    times = {"/tb/policy": [], "/scan": []}
    for name in listed["relative_file_paths"]:
        with (folder / name).open("rb") as file:
            for (topic, _), time_ns, *_ in read_mcap(file, {}, None):
                times[topic].append(time_ns)
    assert listed["message_count"] == sum(map(len, times.values()))
    return times["/tb/policy"], times["/scan"]


def test_a_bag_at_its_size_limit_loses_nothing_unless_it_is_asked_to(tmp_path):
    policies, scans = fill(tmp_path / "bag", drop_oldest=False)
    assert (policies, scans) == ([1, 5], list(range(1, len(scans) + 1)))
    assert 15 <= len(scans) <= 20


def test_dropping_the_oldest_files_keeps_the_newest_and_the_last_latched_messages(tmp_path):
    policies, scans = fill(tmp_path / "bag", drop_oldest=True)
    assert (policies, scans) == ([5, 99], list(range(101 - len(scans), 101)))
    assert 12 <= len(scans) <= 20
