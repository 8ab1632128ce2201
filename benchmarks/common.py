"""What every benchmark needs: the data, the output folder and a description of the machine."""

import os
import platform
import sys
from collections.abc import Iterable, Sequence
from importlib.metadata import version
from pathlib import Path

OUTPUT = Path("bench-output")


def data_folder() -> Path:
    if not os.environ.get("WEBCLF_DATA"):
        sys.exit("Set WEBCLF_DATA to the folder of public data sets (see docs/performance.md).")
    return Path(os.environ["WEBCLF_DATA"])


def describe_machine(*packages: str) -> str:
    versions = ", ".join(f"{name} {version(name)}" for name in ("numpy", "numba", *packages))
    return (
        f"{os.cpu_count()} cores, {platform.machine()}, "
        f"Python {platform.python_version()}, {versions}"
    )


def publish(name: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a Markdown table, and keep it in the output folder."""
    lines = [header, ["---"] * len(header), *rows]
    table = "".join("| " + " | ".join(map(str, line)) + " |\n" for line in lines)
    OUTPUT.mkdir(exist_ok=True)
    (OUTPUT / f"{name}.md").write_text(table, encoding="utf-8")
    print(table, flush=True)
