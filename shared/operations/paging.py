"""Taking one page from a list that is read lazily."""

from collections.abc import Callable, Iterable
from itertools import islice
from typing import TypeVar

T = TypeVar("T")


def first_page(items: Iterable[T], limit: int, cursor: Callable[[T], str]) -> tuple[list[T], str | None]:
    """Up to `limit` items, and the cursor of the last one if more follow."""
    taken = list(islice(items, limit + 1))
    return taken[:limit], cursor(taken[limit - 1]) if len(taken) > limit else None
