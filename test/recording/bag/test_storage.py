import os
import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pytest
from mcap.reader import make_reader
from recorded_run import (
    Said,
    altered,
    encode,
    where,
    whole_episodes,
    write_bag,
    write_synced,
    write_with_rosbags,
)
from rosbags.highlevel import AnyReader

from icl_robot.errors import UserError
from icl_robot.recording.bag.formats import MAX_MESSAGE_BYTES
from icl_robot.recording.bag.storage import Storage
from icl_robot.recording.bag.topics import TEXT
from icl_robot.recording.grid.bag import Bag

CHATTER = Said("/chatter", (TEXT, b"\0\1\0\0\3\0\0\0hi\0"))


@pytest.mark.parametrize(
    ("storage", "compression"),
    [
        *((kind, mode) for kind in ("MCAP", "SQLITE3") for mode in (None, "FILE", "MESSAGE")),
        ("MCAP", "STORAGE"),
    ],
)
def test_bags_that_rosbags_wrote_are_replayed(coin, tmp_path, replay, storage, compression):
    bag = write_with_rosbags(tmp_path / "bag", [CHATTER, *coin], storage, compression)
    bag = bag.rename(tmp_path / "a?b #1")
    found = replay(bag)
    assert (found["verdict"], found["episodes"], found["losses"]) == ("confirmed", 12, [])
    (bag / "metadata.yaml").unlink()
    found = replay(bag)
    assert (found["verdict"], found["episodes"]) == ("confirmed", 12)
    assert found["losses"] == ["There is no metadata.yaml, which a recorder writes as it closes."]


def test_a_long_recording_is_split_and_read_in_order(coin, tmp_path, replay, monkeypatch):
    monkeypatch.setattr("icl_robot.recording.bag.writer.SYNCS_A_FILE", 1)
    write_synced(bag := tmp_path / "long", coin)
    assert len(list(bag.glob("*.mcap"))) == 13
    with AnyReader([bag]) as reader:
        assert [data for *_, data in reader.messages()] == [encode(x.content)[1] for x in coin]
    assert replay(bag)["verdict"] == "confirmed"
    (bag / "long_5.mcap").unlink()
    found = replay(bag)
    assert (found["verdict"], found["episodes"]) == ("unverifiable", 11)
    assert found["losses"][0] == "long_5.mcap is missing, with all that it held."


def test_a_file_cut_anywhere_gives_every_synced_episode(coin, tmp_path):
    file, sizes = write_synced(tmp_path / "bag", coin)
    random = np.random.default_rng(0).integers(sizes[0], sizes[-1], 25).tolist()
    for length in sorted([*random, *sizes], reverse=True):
        os.truncate(file, length)
        episodes = whole_episodes(bag := Bag(file.parent))
        synced = sum(size <= length for size in sizes)
        assert episodes in (list(range(synced)), list(range(synced + 1)))
        assert "bag_0.mcap is cut off or damaged" in bag.losses()[0]
    for length in (sizes[0] // 2, 9, 3, 0):
        os.truncate(file, length)
        with pytest.raises(UserError, match=r"(?s)holds no episode.*cut off"):
            whole_episodes(Bag(file.parent))


def test_the_zeros_that_a_power_cut_leaves_are_passed_over(coin, tmp_path):
    file, sizes = write_synced(tmp_path / "bag", coin)
    os.truncate(file, sizes[5] + 100)
    os.truncate(file, sizes[8])
    assert whole_episodes(Bag(file)) == list(range(6))


def test_a_damaged_chunk_costs_only_its_own_messages(coin, tmp_path):
    file, sizes = write_synced(tmp_path / "bag", coin)
    content = bytearray(file.read_bytes())
    content[sizes[4] + 300] ^= 0xFF
    file.write_bytes(content)
    assert whole_episodes(bag := Bag(file.parent)) == [0, 1, 2, 3, 4, 6, 7, 8, 9, 10, 11]
    assert "has a damaged chunk" in bag.losses()[0]


@pytest.mark.parametrize("storage", ["MCAP", "SQLITE3"])
def test_no_damage_gives_a_traceback(coin, tmp_path, cli, storage):
    bag = write_with_rosbags(tmp_path / "bag", coin[: where(coin, "results")[2]], storage)
    (file,) = bag.glob("bag*")
    sound, rng = np.frombuffer(file.read_bytes(), np.uint8), np.random.default_rng(1)
    for _ in range(12):
        damaged = sound.copy()
        damaged[rng.integers(len(sound), size=30)] = rng.integers(256, size=30)
        file.write_bytes(damaged.tobytes())
        assert cli("replay", bag).exit_code in (0, 1, 2, 3)


def test_a_cut_database_gives_its_first_episodes(coin, tmp_path):
    (file,) = write_with_rosbags(tmp_path / "bag", coin, "SQLITE3").glob("*.db3")
    os.truncate(file, file.stat().st_size * 3 // 4)
    episodes = whole_episodes(bag := Bag(file.parent))
    assert episodes == list(range(len(episodes)))
    assert len(episodes) >= 6
    assert "cut off" in bag.losses()[0]


def test_the_log_of_a_killed_sqlite_recorder_is_read(coin, tmp_path):
    (file,) = write_with_rosbags(tmp_path / "bag", coin, "SQLITE3").glob("*.db3")
    with closing(sqlite3.connect(file)) as database:
        rows = database.execute("SELECT * FROM messages").fetchall()
        database.executescript("DELETE FROM messages; PRAGMA journal_mode = WAL")
        database.executemany("INSERT INTO messages VALUES (?, ?, ?, ?)", rows)
        database.commit()
        killed = shutil.copytree(file.parent, tmp_path / "killed")
    assert whole_episodes(Bag(killed)) == list(range(12))


@pytest.mark.parametrize("command", ["replay", "report"])
def test_a_bag_with_none_of_our_topics_has_its_own_listed(tmp_path, cli, command):
    said = [CHATTER, CHATTER, CHATTER._replace(topic="/arm/action")]
    result = cli(command, write_with_rosbags(tmp_path / "bag", said))
    assert result.exit_code == 2
    assert (
        "/arm/action (std_msgs/msg/String): 1\n  /chatter (std_msgs/msg/String): 2" in result.stderr
    )


def test_a_path_that_is_no_bag_gets_the_fix(coin, tmp_path, cli):
    assert "There is no bag" in cli("replay", tmp_path / "none").stderr
    write_bag(tmp_path / "bag", coin[:9])
    assert f"Did you mean {tmp_path / 'bag'}?" in cli("replay", tmp_path).stderr


def test_parts_are_read_in_order_wherever_their_number_stands(coin, tmp_path, monkeypatch):
    monkeypatch.setattr("icl_robot.recording.bag.writer.SYNCS_A_FILE", 1)
    write_synced(bag := tmp_path / "bag", coin)
    for part in range(13):
        (bag / f"bag_{part}.mcap").rename(bag / f"{part}_bag_2026_01_01-12_00_00.mcap")
    assert [data for *_, data in Storage(bag).messages()] == [encode(x.content)[1] for x in coin]


def test_a_recovered_copy_beside_a_file_counts_no_episode_twice(coin, bag_of):
    result = coin[where(coin, "results")[0]]
    folder = bag_of([altered([result], 0, episode=number)[0] for number in range(1500)])
    shutil.copy(folder / "bag0_0.mcap", folder / "recovered.mcap")
    assert whole_episodes(bag := Bag(folder)) == list(range(1500))
    assert "Is there a copy of a file" in bag.losses()[0]


@pytest.mark.parametrize("compression", [None, "MESSAGE"])
def test_a_message_past_the_limit_is_passed_over(coin, tmp_path, compression):
    index = where(coin, "observation", episode=3)[0]
    huge = altered(coin, index, values=np.zeros(MAX_MESSAGE_BYTES // 8))
    bag = Bag(write_with_rosbags(tmp_path / "bag", huge, compression=compression))
    assert whole_episodes(bag) == list(range(12))
    assert "over the limit of 16,777,216 bytes" in bag.losses()[0]


def test_a_chunk_that_understates_its_size_is_not_inflated(coin, bag_of, monkeypatch):
    (file,) = bag_of(coin).glob("*.mcap")
    with file.open("r+b") as stream:
        (chunk,) = make_reader(stream).get_summary().chunk_indexes
        stream.seek(chunk.chunk_start_offset + 25)  # past the opcode, the length and two times
        stream.write((1).to_bytes(8, "little"))
    monkeypatch.setattr("icl_robot.recording.bag.formats.MAX_RECORD_BYTES", 2 * chunk.chunk_length)
    with pytest.raises(UserError, match="damaged chunk"):
        whole_episodes(Bag(file))
