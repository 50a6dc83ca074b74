"""Composing, inverting and converting, against tables of every input."""

import random
from itertools import product

import pytest

from layouts import random_fragment
from lowdialect.errors import Error
from lowdialect.layout import fragments
from lowdialect.layout.conversion import moves_between
from lowdialect.layout.linear import COLUMN, ROW, Layout
from lowdialect.layout.mma import columns, rows
from lowdialect.layout.shared import SharedTile

SEEDS = range(40)


def table(layout):
    names = [name for name, _ in layout.inputs]
    for values in product(*(range(layout.size(name)) for name in names)):
        inputs = dict(zip(names, values, strict=True))
        yield inputs, layout.at(**inputs)


def random_swizzled(choose):
    """An invertible layout of 8 x 16 whose bits mix both axes, in repeats of any radix."""
    bits = [*rows(1, 2, 4), *columns(1, 2, 4, 8)]
    for _ in range(20):
        one, other = choose.sample(range(len(bits)), 2)
        bits[one] = (bits[one][0] ^ bits[other][0], bits[one][1] ^ bits[other][1])
    layout = Layout.from_bits(register=bits[:3], lane=bits[3:])
    for _ in range(2):
        name = choose.choice(["register", "warp"])
        layout = layout.repeated(name, choose.randrange(2), choose.randint(1, 3))
    return layout


def test_the_docstring_s_example():
    layout = Layout.from_bits(register=[(0, 1), (8, 0)], lane=[*columns(2, 4), *rows(1, 2, 4)])
    assert layout.at(register=2, lane=5) == (9, 2)
    assert layout.shape == (16, 8)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_layout_covers_its_shape_and_its_inverse_undoes_it(seed):
    layout = random_swizzled(random.Random(seed))
    assert sorted(at for _, at in table(layout)) == list(product(*map(range, layout.shape)))
    for inputs, (row, column) in table(layout):
        assert layout.inverse.at(row=row, column=column) == tuple(inputs.values())


@pytest.mark.parametrize("seed", SEEDS)
def test_composing_is_applying_one_after_the_other(seed):
    choose = random.Random(seed)
    shape = (16, choose.choice([32, 96]))
    fragment = random_fragment(choose, shape, 8, 2)
    tile = SharedTile(*shape, 2, column_major=choose.random() < 0.5).swizzled_as_tma()
    addresses = tile.layout.inverse.compose(fragment)
    for inputs, at in table(fragment):
        assert addresses.at(**inputs) == (tile.address(*at),)


def test_one_map_has_one_form():
    assert Layout().repeated("lane", ROW, 2).repeated("lane", ROW, 6) == Layout.from_bits(
        lane=rows(1, 2)
    ).repeated("lane", ROW, 3)


def test_a_layout_with_a_hole_has_no_inverse():
    with pytest.raises(Error, match=r"holds the element \[0, 2\]"):
        _ = Layout.from_bits(lane=columns(1, 4)).inverse


def test_composing_refuses_a_carry():
    outer = Layout().repeated("row", ROW, 3).repeated("row", COLUMN, 2)
    with pytest.raises(Error, match="reach into the repeats"):
        outer.compose(Layout.from_bits(lane=rows(1, 2)))


def test_the_moves_of_a_conversion_fetch_each_element():
    planned = 0
    for seed in range(150):
        choose = random.Random(seed)
        shape = (8, choose.choice([16, 48]))
        old = random_fragment(choose, shape, 8, 2)
        new = random_fragment(choose, shape, 8, 2, choose.choice([old.digits("warp").bits, None]))
        if (moves := moves_between(old, new)) is None:
            continue
        planned += 1
        for inputs, at in table(new):
            source = moves.sources[inputs["register"]]
            register, lane = moves.by_lane.at(lane=inputs["lane"])
            sender = {"register": source.register ^ register, "lane": source.lane ^ lane}
            assert old.at(warp=inputs["warp"], **sender) == at
    assert planned > 50


def test_a_conversion_between_warps_has_no_moves():
    by_rows = Layout.from_bits(register=columns(1), lane=rows(2), warp=rows(1))
    assert (
        moves_between(by_rows, Layout.from_bits(register=rows(1), lane=rows(2), warp=columns(1)))
        is None
    )


@pytest.mark.parametrize("shape", [(64, 64), (4, 4096), (48, 24), (1, 8)])
def test_a_coalesced_layout_gives_neighbouring_lanes_neighbouring_vectors(shape):
    layout = fragments.coalesced(shape, 8, 32, 4)
    assert {at for _, at in table(layout)} == set(product(*map(range, shape)))
    assert fragments.contiguous_registers(layout, COLUMN) >= 8
    assert shape[1] % 16 or layout.at(lane=1) == (0, 8)
