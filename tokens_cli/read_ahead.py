"""Reading many paged lists in order, without waiting for one round trip after another."""

from collections import deque
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import TypeVar

T = TypeVar("T")

READERS = 8


def read_ahead(lists: Iterable[Iterator[T]]) -> Iterator[T]:
    """Yields every page of every list, and meanwhile fetches the next page of the first few lists."""
    # Unlike an executor's threads, these do not make Ctrl+C wait for their calls to end.
    from multiprocessing.pool import ThreadPool

    with ThreadPool(READERS) as readers:
        waiting = ((pages, readers.apply_async(next, (pages, None))) for pages in lists)
        begun = deque(islice(waiting, READERS))
        while begun:
            pages, coming = begun.popleft()
            if (page := coming.get()) is None:
                begun.extend(islice(waiting, 1))
            else:
                begun.appendleft((pages, readers.apply_async(next, (pages, None))))
                yield page
