"""Web archives (WARC), read and written through FastWARC."""

import hashlib
from collections.abc import Iterable, Iterator
from http import HTTPStatus
from typing import BinaryIO

from fastwarc.stream_io import GzipWriter
from fastwarc.warc import ArchiveIterator, WarcRecord, WarcRecordType

from webclf.errors import InputError
from webclf.page import MAX_PAGE_BYTES, Page
from webclf.sheets import Expansion, FilePath
from webclf.sources.skips import NOT_A_PAGE, TOO_LARGE, Skip
from webclf.store.records import Record

_PAGE_RECORDS = ("response", "resource", "conversion")
_PAGE_TYPES = ("", "text/html", "application/xhtml+xml", "text/plain")
_MAX_HEADER_BYTES = 2**17
_NO_URL = "urn:webclf:"
_LABEL, _GROUP = "Webclf-Label", "Webclf-Group"
_ABOUT_THE_BODY = ("content-encoding", "transfer-encoding", "content-length", "content-type")


def read_warc(path: FilePath) -> Iterator[Record | Skip]:
    """Yield each successful capture of HTML or text, and a Skip for any other capture."""
    expansion, number = Expansion(path), 0
    with open(path, "rb") as file:
        try:
            records = ArchiveIterator(file, parse_http=False)
            for number, record in enumerate(records, 1):
                expansion.add(record.content_length)
                url = (record.headers.get("WARC-Target-URI") or "").strip("<>")
                kind = record.headers.get("WARC-Type")
                # Crawlers file their own logs as resources, under schemes such as metadata:.
                if not url.lower().startswith(("http:", "https:", _NO_URL)):
                    continue
                if kind in _PAGE_RECORDS:
                    yield _read_capture(record, url, f"{path}:{number}")
                elif kind == "revisit":
                    yield Skip(url, "a revisit, which holds no body")
        except OSError as error:
            if number == 0:
                raise InputError(f"{path} is not a WARC file: {error}") from None
            yield Skip(f"{path}:{number + 1}", "damaged from this record on")


def _read_capture(record: WarcRecord, url: str, origin: str) -> Record | Skip:
    label, group = record.headers.get(_LABEL), record.headers.get(_GROUP)
    if record.content_length > MAX_PAGE_BYTES + _MAX_HEADER_BYTES:
        return Skip(url, TOO_LARGE, label)
    body = record.reader.read(record.content_length)
    if len(body) < record.content_length:
        return Skip(url, "cut short with the archive", label)

    status, headers = None, record.headers
    if record.is_http:
        try:
            response = _parse_response(body, decode=False)
        except OSError:
            return Skip(url, "not an HTTP response", label)
        status, headers = response.http_headers.status_code, response.http_headers
        if status != HTTPStatus.OK:
            return Skip(url, f"HTTP {status}", label)
    content_type = headers.get("Content-Type") or ""
    if content_type.partition(";")[0].strip().lower() not in _PAGE_TYPES:
        return Skip(url, NOT_A_PAGE, label)
    if content_type.startswith("text/plain") and url.endswith("/robots.txt"):
        return Skip(url, "a robots.txt", label)
    if record.is_http:
        try:
            body = _parse_response(body, decode=True).reader.read(MAX_PAGE_BYTES + 1)
        except OSError:
            # Some crawlers store the decoded body under the headers that the server sent.
            body = response.reader.read(MAX_PAGE_BYTES + 1)
            if not body[:1024].lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"<"):
                return Skip(url, "its body cannot be decoded", label)
    if len(body) > MAX_PAGE_BYTES:
        return Skip(url, TOO_LARGE, label)
    page = Page(body, "" if url.startswith(_NO_URL) else url, label, group, content_type, origin)
    return Record(page, headers.to_tuples() if status else (), record.record_date, status)


def _parse_response(block: bytes, decode: bool) -> WarcRecord:
    response = WarcRecord()
    response.is_http = True
    response.set_bytes_content(block)
    response.parse_http("all" if decode else "none", _MAX_HEADER_BYTES, quirks_mode=True)
    return response


def write_warc(file: BinaryIO, records: Iterable[Record], compress: bool) -> None:
    """Write fetched pages as responses and others as resources, each with its label."""
    output = GzipWriter(file, compression_level=6) if compress else file
    for record in records:
        page, entry = record.page, WarcRecord()
        content_type = page.content_type or "text/html"
        if record.status:
            entry.init_headers(WarcRecordType.response)
            entry.is_http = True
            entry.set_bytes_content(_http_head(record, content_type) + page.body)
        else:
            entry.init_headers(WarcRecordType.resource)
            entry.headers["Content-Type"] = content_type
            entry.set_bytes_content(page.body)
        on_the_web = page.url.lower().startswith(("http:", "https:"))
        url = page.url if on_the_web else _NO_URL + hashlib.sha256(page.body).hexdigest()
        entry.headers["WARC-Target-URI"] = url.replace(" ", "%20")
        if record.fetched_at:
            entry.record_date = record.fetched_at
        for name, value in ((_LABEL, page.label), (_GROUP, page.group)):
            if value:
                entry.headers[name] = value
        entry.write(output, checksum_data=True)
        if isinstance(output, GzipWriter):
            output.finish()  # A gzip member for each record lets other tools seek.
    output.flush()


def _http_head(record: Record, content_type: str) -> bytes:
    """Return the status line and headers, corrected for a body that is no longer encoded."""
    headers = [pair for pair in record.headers if pair[0].lower() not in _ABOUT_THE_BODY]
    headers += [("Content-Type", content_type), ("Content-Length", str(len(record.page.body)))]
    lines = [f"HTTP/1.1 {record.status} OK", *(f"{name}: {value}" for name, value in headers)]
    head = "".join(" ".join(line.splitlines()) + "\r\n" for line in lines) + "\r\n"
    return head.encode(errors="replace")
