import random

import pytest

from lowdialect.algorithms.tiles.balanced import allowed_widths, span_at, span_count


def spans(size, widest, blocks, items, workers, unit=16, rows=64):
    count = span_count(size, (rows, widest), blocks, items, workers)
    widths = allowed_widths((rows, widest), unit)
    return [span_at(number, size, count, widths) for number in range(count)]


def test_spans_fill_the_wave_that_fixed_tiles_leave_half_empty():
    assert [each.width for each in spans(1078, 256, 1, 16, 132)] == [144] * 4 + [128] * 4
    assert [each.width for each in spans(1078, 192, 1, 16, 132, 8)] == [136] * 7 + [128]


def test_with_one_worker_there_are_as_few_as_fixed_tiles_but_even():
    assert [each.width for each in spans(272, 256, 1, 7, 1)] == [144, 128]


def test_a_large_tile_is_cut_no_narrower_than_half():
    assert [each.width for each in spans(300, 256, 1, 16, 132, 8, rows=128)] == [152, 152]
    assert spans(20, 256, 2, 16, 132, 8, rows=128) == [(0, 128), (128, 128)]


@pytest.mark.parametrize("seed", range(4))
def test_spans_cover_each_index_once_and_add_no_wave(seed):
    choose = random.Random(seed)
    for _ in range(300):
        size = choose.choice([0, 1, choose.randrange(300), choose.randrange(9000)])
        widest, blocks = choose.randrange(1, 17) * 16, choose.choice([1, 2, 4])
        items, workers = choose.randrange(1, 200), choose.randrange(1, 133)
        unit, rows = choose.choice([8, 16]), choose.choice([64, 128, 256])
        found = spans(size, widest, blocks, items, workers, unit, rows)
        least = -(-widest // 32) * 16 if rows * widest >= 128 * 192 else 1
        assert all(width >= least for _, width in found)
        covered = [at for start, width in found for at in range(start, min(start + width, size))]
        assert covered == list(range(size))
        assert all(
            0 < width <= widest and not start % unit + width % unit for start, width in found
        )
        fewest = -(-size // (widest * blocks))
        assert not len(found) % blocks
        assert -(-len(found) // blocks * items // workers) == -(-fewest * items // workers)
        assert len(found) // blocks <= fewest * (1 + workers // items)  # Split-K's workspace.
