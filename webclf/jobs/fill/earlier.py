"""Running `fill` again: which sheet to go on from, so that no edit of the last output is lost."""

import json
import os
import shutil
import sqlite3
import warnings
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path

from webclf.errors import InputError
from webclf.files import digest_of, open_output, open_text_output
from webclf.jobs.fill.columns import read_table, titles_of
from webclf.jobs.fill.merging import Snapshot, carry_over, has_all_of
from webclf.jobs.fill.results import COLUMNS
from webclf.jobs.fill.table import Table
from webclf.protected import is_part_of_store
from webclf.sources.outputs import check_outputs


@dataclass
class LastRun:
    """What is remembered beside an output. Without it, corrections are still found."""

    sheet: Snapshot | None = None
    sheet_digest: str | None = None
    unedited_digest: str | None = None
    """That of the output, if it holds nothing that a person typed there."""
    reasons: dict[str, str] = field(default_factory=dict)
    """What was written in `webclf_reason`, by address."""

    @staticmethod
    def path(output: Path) -> Path:
        return output.with_name(f".webclf-{output.name}.json")

    @classmethod
    def load(cls, output: Path) -> "LastRun":
        with suppress(FileNotFoundError, ValueError, TypeError):
            last = cls(**json.loads(cls.path(output).read_bytes()))
            return replace(last, sheet=last.sheet and Snapshot(*last.sheet))
        return cls()

    def save(self, output: Path) -> None:
        with open_text_output(self.path(output)) as file:
            json.dump(vars(self), file)
        shutil.copymode(output, self.path(output))  # It holds the sheet's text.


@dataclass
class Start:
    """The table to fill, and what filling it means for the last output."""

    table: Table
    last: LastRun
    """With the sheet as it is now."""
    has_edits: bool = False
    """Whether the table holds anything that was typed in an output."""
    needs_backup: bool = False


def choose_start(table: Table, output: Path) -> Start:
    """Go on from the sheet's table, or from an edited output if the sheet has nothing new.

    If neither has all that the other has, the output's edits are carried over to the sheet.
    """
    path, last = table.grid.path, LastRun.load(output)
    is_filled = table.find(COLUMNS.label) is not None
    if is_filled and output.exists() and output.samefile(path):
        return Start(table, last, has_edits=True)
    sheet = Snapshot.of(table)
    now = LastRun(sheet, digest_of(path), None, LastRun.load(path).reasons)
    if not output.exists() or digest_of(output) == last.unedited_digest:
        check_outputs([output], [path], edited=True)
        return Start(table, now)
    earlier = _read_earlier(output, table, bool(last.reasons))
    check_outputs([output], [path], edited=earlier is not None)
    if earlier is None:
        return Start(table, now)

    edited = Snapshot.of(earlier).named_like(sheet)
    if last.sheet and sheet.label and last.sheet.label not in (None, sheet.label):
        # Its labels answer another question.
        edited = edited.without(COLUMNS)
    else:
        now.reasons |= last.reasons
        if last.sheet_digest == now.sheet_digest and has_all_of(edited, sheet):
            return Start(earlier, now, has_edits=True)
    carry_over(edited, last.sheet, table)
    return Start(table, now, has_edits=True, needs_backup=True)


def _read_earlier(output: Path, table: Table, is_remembered: bool) -> Table | None:
    """Read an output with the columns of `table`, if it still has them. None if it is no output."""
    titles = titles_of(table)
    url, label = titles[table.url], None if table.label is None else titles[table.label]
    for names in ((url, label), (url, None), (None, label), (None, None)):
        try:
            earlier = read_table(output, None, names[0], names[1], needs_labels=False)
            return earlier if is_remembered or earlier.find(COLUMNS.label) is not None else None
        except InputError:
            if is_remembered and names == (None, None) and output.stat().st_size:
                raise
    return None


def keep_backup(output: Path) -> None:
    names = (output.with_suffix(f".{number}{output.suffix}") for number in count(1))
    backup = next(name for name in names if not os.path.lexists(name))
    shutil.copy2(output, backup)
    warnings.warn(
        f"{output} was made anew from the sheet, with the cells that you had edited or added. "
        f"Your version, with its order and formatting, is kept as {backup}.",
        stacklevel=2,
    )


def copy_store(source: Path, store: Path) -> None:
    """Start a new store from that of an earlier output, if there is one."""
    if store.exists() or not (source.is_file() and is_part_of_store(source)):
        return
    with (
        open_output(store) as file,
        closing(sqlite3.connect(source)) as old,
        closing(sqlite3.connect(file.name)) as new,
    ):
        old.backup(new)
