"""The disk cache stays under its limit, and removes only what it wrote."""

import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from lowdialect import limits
from lowtools import Error
from lowtools.runtime import cache, eviction

BLOCK = 4096


@pytest.fixture(autouse=True)
def ten_blocks(tmp_path, monkeypatch):
    monkeypatch.setenv(cache.FOLDER_VARIABLE, str(tmp_path))
    monkeypatch.setenv(limits.CACHE_BYTES.variable, str(10 * BLOCK))


def entries():
    return list(cache.folder().glob("*/*.json"))


def use(key, kind="kernels"):
    """Whether the entry was there. Then all age by a minute, as a file's clock is coarse."""
    made = []
    assert cache.remembered(kind, [key], lambda: made.append(key) or key) == key
    for path in entries():
        os.utime(path, (0, path.stat().st_mtime - 60))
    return not made


def test_the_least_recently_used_go_first():
    for key in range(10):
        use(key)
    assert use(0) and len(entries()) == 10
    use(10)
    assert len(entries()) == 9 and all(map(use, [0, *range(3, 11)]))


def test_measurements_outlive_kernels():
    use("old", "tuning")
    use("old", "rates")
    for key in range(30):
        use(key)
        assert len(entries()) <= 10
    assert use("old", "tuning") and use("old", "rates")


def test_a_folder_with_no_tally_is_trimmed_at_the_first_write(tmp_path, monkeypatch):
    for key in range(10):
        use(key)
    (tmp_path / eviction._TALLY).unlink()
    monkeypatch.setenv(limits.CACHE_BYTES.variable, str(4 * BLOCK))
    use(10)
    assert len(entries()) == 3 and all(map(use, (8, 9, 10)))


def test_other_files_stay_even_if_nothing_may_be_kept(tmp_path, monkeypatch):
    use(0)
    (ours,) = entries()
    copy, alike, link = (ours.with_stem(stem) for stem in ("saved", "a" * 64, "b" * 64))
    copy.write_bytes(ours.read_bytes())
    alike.write_text('{"format": 1}')
    link.symlink_to(copy)
    monkeypatch.setenv(limits.CACHE_BYTES.variable, "0")
    use(1)
    assert set(entries()) == {copy, alike, link}


def test_the_folder_is_listed_only_when_it_may_be_full(monkeypatch):
    use(0)
    monkeypatch.setattr(eviction, "_entries_in", lambda folder: pytest.fail("listed"))
    assert [use(key) for key in (*range(10), 5)] == [True, *[False] * 9, True]


def test_writers_may_evict_at_the_same_time():
    keys = [key % 40 for key in range(200)]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda k: cache.remembered("kernels", [k], lambda: k), keys)) == keys
    for key in range(100, 111):
        use(key)
    assert len(entries()) <= 10


def test_a_limit_that_is_no_number_is_refused(monkeypatch):
    monkeypatch.setenv(limits.CACHE_BYTES.variable, "1G")
    with pytest.raises(Error, match="LOWDIALECT_MAX_CACHE_BYTES is '1G'; set it to a whole number"):
        use(0)
