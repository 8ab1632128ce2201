"""Carrying the edits that were made in an earlier output over to the sheet as it is now."""

from collections import Counter, defaultdict, deque
from collections.abc import Callable, Collection
from typing import NamedTuple

from webclf.jobs.fill.grid import as_value
from webclf.jobs.fill.results import COLUMNS
from webclf.jobs.fill.table import Table

Cells = dict[str, str]


class Snapshot(NamedTuple):
    """A table's text, in a form that JSON holds."""

    names: list[str]
    """Each column's name, with a number if it is not the first of that name."""
    url: str
    label: str | None
    rows: list[list[str]]
    addresses: list[str]

    @classmethod
    def of(cls, table: Table) -> "Snapshot":
        seen: Counter[str] = Counter()
        names = []
        for name in table.names:
            names.append(f"{name} ({seen[name] + 1})" if seen[name] else name)
            seen[name] += 1
        label, rows = None if table.label is None else names[table.label], table.rows()
        cells, addresses = list(map(table.cells, rows)), list(map(table.address, rows))
        return cls(names, names[table.url], label, cells, addresses)

    def named_like(self, other: "Snapshot") -> "Snapshot":
        """Give the columns of addresses and labels the names that they have in `other`."""
        renamed = {self.url: other.url, self.label: other.label}
        names = [renamed.get(name) or name for name in self.names]
        return self._replace(names=names, url=other.url, label=self.label and other.label)

    def without(self, names: Collection[str]) -> "Snapshot":
        kept = [place for place, name in enumerate(self.names) if name not in names]
        rows = [[row[place] for place in kept] for row in self.rows]
        return self._replace(names=[self.names[place] for place in kept], rows=rows)

    def cells(self, row: int) -> Cells:
        return dict(zip(self.names, self.rows[row], strict=True))


def match_rows(first: Snapshot, second: Snapshot) -> dict[int, int]:
    """Pair rows of `first` with rows of `second`: by all cells, then the address, then the rest."""
    shared = [name for name in first.names if name in second.names and name not in COLUMNS]
    others = [name for name in shared if name not in (first.url, first.label)]

    def by_columns(names: list[str]) -> Callable[[Snapshot, int], tuple[str, ...]]:
        return lambda sheet, row: tuple(map(sheet.cells(row).__getitem__, names))

    pairs: dict[int, int] = {}
    for key in (
        by_columns(shared),
        by_columns([name for name in shared if name != first.label]),
        lambda sheet, row: (sheet.addresses[row],),
        by_columns(others),
    ):
        taken = set(pairs.values())
        waiting: defaultdict[tuple[str, ...], deque[int]] = defaultdict(deque)
        for row in range(len(second.rows)):
            if row not in taken and any(found := key(second, row)):
                waiting[found].append(row)
        for row in range(len(first.rows)):
            if row not in pairs and (queue := waiting.get(key(first, row))):
                pairs[row] = queue.popleft()
    return pairs


def has_all_of(output: Snapshot, sheet: Snapshot) -> bool:
    """Tell whether an output still has each row and each column of the sheet."""
    return {*sheet.names} <= {*output.names} and len(match_rows(sheet, output)) == len(sheet.rows)


def carry_over(output: Snapshot, base: Snapshot | None, table: Table) -> None:
    """Make in `table` the changes that turned `base`, the sheet as it was, into `output`.

    A cell that was changed in the sheet too keeps that value. Added rows go at the end. With no
    `base`, the sheet is taken to be unchanged, and rows that it lacks are not added.
    """
    sheet, rows = Snapshot.of(table), table.rows()
    old = base or sheet
    places = {name: column for column, name in enumerate(sheet.names)}
    for name in output.names:
        if name not in places and name not in old.names:
            places[name] = table.add_column(name)
    to_old, old_to_sheet = match_rows(output, old), match_rows(old, sheet)
    to_sheet = match_rows(output, sheet)
    for place in range(len(output.rows)):
        before = old.cells(to_old[place]) if place in to_old else {}
        now = old_to_sheet.get(to_old[place]) if place in to_old else to_sheet.get(place)
        if now is None and (before or base is None):
            continue
        row = table.height if now is None else rows[now]
        for name, text in output.cells(place).items():
            if name in places and table.cell(row, places[name]) == before.get(name, "") != text:
                table.set(row, places[name], text if name in COLUMNS else as_value(text))
