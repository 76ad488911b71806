"""Usage as CSV. An answer is at most 6 MB, so a long export comes in parts, and is never just cut off.

A download is whole, or redirects to a page that offers its parts. That page's script asks for them
in turn, by `paged=true` and the `Link` header, and saves them as one file.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import Annotated

from fastapi import APIRouter, Query, Response
from pydantic import BaseModel, Field

from functions.dashboard.periods import DEFAULT_PERIOD, Period, period_named
from functions.dashboard.sheets import SHEETS, Kind
from functions.dashboard.visit import Customer, Visit
from shared.operations.spreadsheets import Cell, csv_lines

# Lambda carries the answer as JSON, whose escapes can triple its size.
MAX_BYTES = 1_900_000
# Parts are offered smaller, which leaves room for requests that end between the offer and the download.
OFFERED_BYTES = 1_500_000
# A member's export also reads the other members' requests, and must end in time however few rows it has.
MAX_READ = 100_000

router = APIRouter(prefix="/dashboard/usage")


class Extent(BaseModel):
    period: str = DEFAULT_PERIOD
    start: str = Field("", max_length=300)  # the position of the first row
    stop: str = ""  # the position of the row after the last
    part: int = Field(0, ge=0)  # 0 for the whole
    paged: bool = False


@dataclass(frozen=True, slots=True)
class Part:
    text: str
    rows: int
    rest: str | None  # the position of the first row that did not fit


@router.get("/{kind}.csv")
def download(visit: Customer, kind: Kind, extent: Annotated[Extent, Query()]) -> Response:
    period = period_named(extent.period, visit.now)
    part = _read_part(visit, kind, period, extent, MAX_BYTES)
    if part.rest and not extent.paged:
        return visit.redirect(f"/dashboard/usage/{kind}/parts", **extent.model_dump(exclude={"stop"}))
    suffix = f"-part-{extent.part}{'' if extent.stop else '-last'}" if extent.part else ""
    headers = {"content-disposition": f'attachment; filename="{_stem(kind, period)}{suffix}.csv"'}
    if part.rest:
        rest = visit.url(f"/dashboard/usage/{kind}.csv", period=period.name, start=part.rest, paged=1)
        headers["link"] = f'<{rest}>; rel="next"'
    return Response(part.text, headers=headers, media_type="text/csv")


@router.get("/{kind}/parts")
def parts_page(visit: Customer, kind: Kind, extent: Annotated[Extent, Query()]) -> Response:
    period = period_named(extent.period, visit.now)
    return visit.page(
        "parts.html",
        kind=kind,
        period=period,
        start=extent.start,
        number=extent.part or 1,
        part=_read_part(visit, kind, period, extent, OFFERED_BYTES),
        filename=f"{_stem(kind, period)}.csv",
    )


def _read_part(visit: Visit, kind: Kind, period: Period, extent: Extent, max_bytes: int) -> Part:
    sheet = SHEETS[kind]
    positions: list[str] = []
    unread: str | None = None

    def cells() -> Iterator[Sequence[Cell]]:
        nonlocal unread
        rows = takewhile(
            lambda row: not extent.stop or row[0] < extent.stop, sheet.rows(visit, period, extent.start)
        )
        for count, (position, row) in enumerate(rows):
            if count == MAX_READ and not extent.stop:
                unread = position
                return
            if row is not None:
                positions.append(position)
                yield row

    lines: list[str] = []
    size = 0
    for line in csv_lines(sheet.header.split(), cells()):
        if (size := size + len(line.encode())) > max_bytes:
            return Part("".join(lines), len(positions) - 1, rest=positions[-1])
        lines.append(line)
    return Part("".join(lines), len(positions), rest=unread)


def _stem(kind: Kind, period: Period) -> str:
    return f"{kind}-{period.first}-to-{period.last}"
