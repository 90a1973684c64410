import msgpack
import numpy as np
import pytest

from shard.entities.table import CLIENT
from shard.frames import assembly, items
from shard.frames.assembly import Delivery, assemble

EDGES = [0, 127, 128, 65_535, 65_536, 2**32 - 1, 2**32, 2**53 - 1]


@pytest.mark.parametrize("count", [0, 1, 15, 16, 255, 256, 65_535, 65_536])
@pytest.mark.parametrize("number", EDGES)
def test_frames_are_valid_msgpack_at_every_length_boundary(count, number):
    clients = np.zeros(2, CLIENT)
    clients["applied"], clients["last_frame"] = number, [5, -1]
    ids = np.resize(EDGES, count)
    to_second, each, first = np.ones(count, np.int64), np.arange(count), np.zeros(count, np.int64)
    deliveries = [
        Delivery(assembly.LEFT, items.id_items(ids), to_second, each),
        Delivery(assembly.MOVES, items.encoded_items([[b"m"]]), to_second, first),
        Delivery(assembly.EVENTS, items.encoded_items([[b"\x01", b"\xa1e"]]), to_second, first),
    ]
    data, ends = assemble(number, clients, deliveries)

    assert msgpack.unpackb(data[: ends[0]]) == [0, number, number, False, [], [], b"", *[[]] * 5]
    assert msgpack.unpackb(data[ends[0] : ends[1]]) == [
        *(0, number, number, True),
        *(ids.tolist(), [], b"m" * count, [], [1, "e"] * count, [], [], []),
    ]
