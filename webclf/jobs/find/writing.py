"""Writing the matches: as a sheet, or as the pages themselves."""

import sys
from collections.abc import Iterable
from contextlib import nullcontext
from itertools import tee
from typing import Literal, get_args

from webclf.errors import InputError
from webclf.features.html.decoding import decode
from webclf.files import is_stream, open_output
from webclf.jobs.find.scoring import unpack_record
from webclf.jobs.formats import as_packed_text, format_of, is_compressed, json_line
from webclf.page import Page
from webclf.sheets import FilePath, suffix_of, write_sheet

MatchFormat = Literal["csv", "jsonl", "warc"]

COLUMNS = ("url", "score")

_DECIMALS = 6


def choose_format(output: FilePath | None, format: str | None) -> str:
    """Return the format that was asked for, or that the output's name asks for."""
    choices = get_args(MatchFormat)
    if format not in (*choices, None):
        raise InputError(f"format must be one of {', '.join(choices)}, not {format!r}.")
    if format or output is None or (is_stream(output) and not suffix_of(output)):
        return format or "csv"
    return format_of(output, choices)


def write_matches(
    output: FilePath | None, format: str, matches: Iterable[tuple[str, float, bytes]]
) -> None:
    """Write each match's name, score and packed record, to standard output if there is no other."""
    compress = output is not None and is_compressed(output)
    rows = ((name, round(score, _DECIMALS), packed) for name, score, packed in matches)
    with nullcontext(sys.stdout.buffer) if output is None else open_output(output, COLUMNS) as file:
        if format == "warc":
            from webclf.sources.warc import write_warc

            records, scores = tee(rows)
            write_warc(
                file,
                (unpack_record(row[2]) for row in records),
                compress,
                (row[1] for row in scores),
            )
            return
        with as_packed_text(file, compress) as text:
            if format == "csv":
                write_sheet(text, COLUMNS, (row[:2] for row in rows))
            else:
                text.writelines(_json_line(unpack_record(row[2]).page, *row[:2]) for row in rows)


def _json_line(page: Page, name: str, score: float) -> str:
    origin = {} if page.url else {"input": name}
    markup = {} if page.media_type == "text/plain" else {"html": decode(page)}
    return json_line(page, score=score, **origin, **markup)
