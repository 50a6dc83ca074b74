"""The planner's rates that `low-fit` has found for a model of GPU, in the disk cache."""

from lowdialect import limits
from lowdialect.errors import Error
from lowdialect.targets.rates import FITTED, H100_RATES, Rates
from lowtools.runtime import cache

_KIND = "rates"


def stored_rates(gpu_name: str) -> tuple[float, ...] | None:
    """As the option `rates` takes them."""
    try:
        return tuple(cache.stored(_KIND, _key(gpu_name)))
    except KeyError:
        return None


def store_rates(gpu_name: str, rates: Rates) -> None:
    values = [getattr(rates, name) for name in FITTED]
    cache.store(_KIND, _key(gpu_name), values, limits.CACHE_BYTES.value)
    if stored_rates(gpu_name) is None:
        raise Error(f"the cache has no room for the rates; raise {limits.CACHE_BYTES.variable}")


def _key(gpu_name: str) -> list[object]:
    """They outlive an upgrade, unless that changes the model, and so the built-in rates."""
    return [gpu_name, H100_RATES._asdict()]
