"""Time webclf's solvers beside their peers, at equal objective.

python -m benchmarks.solvers [--quick | --goals] [--minutes M] [ROW...]
"""

import argparse
import sys
from collections.abc import Iterator
from pathlib import Path
from statistics import geometric_mean
from tempfile import TemporaryDirectory
from time import monotonic
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

from benchmarks.common import OUTPUT, describe_machine, publish
from benchmarks.datasets import REGRESSION, TUNED_ON, load
from benchmarks.race import Race, Result
from benchmarks.rivals import MULTICORE, Case, lay_out

LINEAR = (0.1, 1, 10, 100)
TEXT = ["webkb", "20newsgroups", "imdb"]
TABLES = ["a9a", "california", "w8a"]
MANY = ["webkb-all", "20newsgroups-all"]
KERNEL_PEERS = ["intelex, dense", "intelex", "LIBSVM"]
LINEAR_PEERS = ["LIBLINEAR", "LinearSVC", "multicore"]
SQUARED_PEERS = [*LINEAR_PEERS, "LIBLINEAR, primal", "multicore, primal", "Cyanure"]
MANY_PEERS = ["LinearSVC, threads", *LINEAR_PEERS]
SGD = ["SGD", "SGD, averaged"]


class Row(NamedTuple):
    solver: str
    data: list[str]
    Cs: tuple[float, ...]
    peers: list[str]
    goal: float | None
    gaussian: bool = False
    job: str = "fit"
    squared: bool = False


# One data set for each goal, with the quickest rows first.
GOALS = {
    "dcd-55k": Row("dcd", ["20newsgroups-55k"], LINEAR, LINEAR_PEERS, 8),
    "pegasos-55k": Row("pegasos", ["20newsgroups-55k"], (0.1, 1), SGD, 3),
    "smo-regression": Row("smo", ["gefcom"], (10,), ["intelex"], 6, True),
    "smo-narrow": Row("smo", ["letter"], (32,), ["intelex"], 7, True),
    "smo-wide": Row("smo", ["imdb-svd"], (1,), ["intelex"], 4, True),
    "smo-55k": Row("smo", ["20newsgroups-55k"], (0.1, 1, 10), ["intelex"], 8),
    "dcd-20": Row("dcd", ["20newsgroups-all"], (0.1, 1, 10), MANY_PEERS, 15),
    "path-dcd-55k": Row("dcd", ["20newsgroups-55k"], (100,), ["LinearSVC"], 15, job="search"),
    "path-smo-55k": Row("smo", ["20newsgroups-55k:2000"], (1,), ["intelex"], 10, job="search"),
    "dcd-squared": Row("dcd", ["20newsgroups-55k", "a9a"], (1,), SQUARED_PEERS, 8, squared=True),
}
ROWS = GOALS | {
    "smo-text": Row("smo", TEXT, LINEAR, ["intelex", "LIBSVM"], 8),
    "smo-tables": Row("smo", TABLES, (1,), KERNEL_PEERS, 6, True),
    "dcd-two": Row("dcd", [*TEXT, "a9a", "w8a"], LINEAR, [*LINEAR_PEERS, "ReHLine"], 8),
    "dcd-many": Row("dcd", MANY, LINEAR, MANY_PEERS, 15),
    "pegasos": Row("pegasos", [*TEXT, "a9a", "w8a", *MANY], (0.1, 1), SGD, 3),
    "path-dcd": Row("dcd", [*TEXT, *MANY], (100,), ["LinearSVC"], 15, job="search"),
    "path-dcd-loose": Row("dcd", TEXT, (1,), ["LinearSVC"], None, job="search"),
    "path-smo": Row(
        "smo", [f"{name}:6000" for name in TABLES], (1,), KERNEL_PEERS[:1], 10, True, "search"
    ),
    "predict": Row("smo", TABLES, (1,), KERNEL_PEERS[:1], 4, True, "predict"),
    "svc": Row("smo", ["webkb"], (1,), ["SVC"], 10),
    "small-smo": Row("smo", ["a9a:200"], (1,), [*KERNEL_PEERS, "SVC"], None, True),
    "small-dcd": Row("dcd", ["imdb:200", "a9a:200"], (1,), LINEAR_PEERS, None),
    "small-pegasos": Row("pegasos", ["imdb:200"], (1,), SGD, None),
    "large-dcd": Row("dcd", ["imdb*10"], (1,), LINEAR_PEERS, None),
    "large-pegasos": Row("pegasos", ["imdb*10"], (0.1,), SGD, None),
}


class Comparison(NamedTuple):
    row: str
    case: Case
    results: dict[str, Result]
    one_thread: float
    variant: str
    patience: float

    @property
    def peer(self) -> str:
        return min(list(self.results)[1:], key=lambda name: self.results[name].seconds)

    @property
    def ratio(self) -> float:
        """If no peer reached the target, a lower bound: one that ended is credited with it."""
        ours, *peers = self.results.values()
        seconds = self.results[self.peer].seconds
        if self.mark:
            seconds = min(self.patience, *(peer.closest_seconds for peer in peers))
        return seconds / ours.seconds

    @property
    def mark(self) -> str:
        return ">" if self.results[self.peer].rung is None else ""


def make_case(row: Row, data: str, C: float) -> Case:
    gamma = None
    if row.gaussian:  # scikit-learn's "scale".
        X = lay_out(load(data)[0], "dense double")
        gamma = float(1 / (X.shape[1] * X.var()))
    case = Case(row.solver, data, C, gamma, data.startswith(REGRESSION), row.squared)
    return case._replace(handover=row.solver != "pegasos")  # Or tables would not time Pegasos.


def time_variant(track: Race, case: Case) -> str:
    """Time DCD with its free intercept, or linear SMO without DCD's help, to the same precision."""
    if case.solver == "dcd":
        name, case = "with its intercept", case._replace(intercept=True)
    elif case.solver == "smo" and case.gamma is None:
        name, case = "SMO alone", case._replace(handover=False)
    else:
        return ""
    results = track.qualify_all(case, [], 1e-3)
    track.race(case, results)
    return f"{name} {results['webclf'].seconds:.3g}"


def run_row(track: Race, name: str, quick: bool, only_C: float | None) -> Iterator[Comparison]:
    row = ROWS[name]
    for data in row.data[:1] if quick else row.data:
        X = load(data)[0]
        needs_dense = () if X.shape[1] < 1000 else ("ReHLine",)
        twins = ("intelex",) if isinstance(X, np.ndarray) and "intelex, dense" in row.peers else ()
        absent = () if MULTICORE else ("multicore", "multicore, primal")
        peers = [peer for peer in row.peers if peer not in (*needs_dense, *twins, *absent)]
        for C in (only_C,) if only_C in row.Cs else row.Cs:
            case = make_case(row, data, C)
            if row.job == "predict":
                results = {rival: Result(rung=1e-3) for rival in ("webclf", *peers)}
            else:
                results = track.qualify_all(case, peers, 1e-2 if row.solver == "pegasos" else 1e-3)
            if row.job == "search":
                # The peer keeps the tolerance that is enough at this C, and we our default.
                results = {rival: Result(rung=result.rung) for rival, result in results.items()}
                results["webclf"].rung = 1e-3
            track.race(case, results, row.job)
            rung = results["webclf"].rung or 1e-3
            alone = [track.run("webclf", case, rung, 3600, row.job, 1) for _ in range(2)]
            one_thread = min(ran[0] for ran in alone if ran)
            variant = time_variant(track, case) if row.job == "fit" else ""
            heat = Comparison(name, case, results, one_thread, variant, track.patience)
            print(*describe(heat), sep=" | ", file=sys.stderr, flush=True)
            yield heat


def describe(heat: Comparison) -> list[str]:
    ours, peer = heat.results["webclf"], heat.results[heat.peer]
    others = (
        f"{name}: {result.note or f'{result.seconds:.3g} s'}"
        for name, result in list(heat.results.items())[1:]
        if name != heat.peer or result.rung is None
    )
    return [
        heat.row,
        heat.case.data,
        f"{heat.case.C:g}",
        f"{ours.seconds:.3g} ({ours.rung})",
        f"{heat.one_thread:.3g}",
        heat.variant,
        f"{heat.peer} {peer.seconds:.3g} ({peer.rung})" if peer.rung else "none",
        f"{heat.mark}{heat.ratio:.1f}",
        f"{ours.peak_mb:.0f} / {peer.peak_mb:.0f}",
        "; ".join(others),
    ]


def summarise(heats: list[Comparison]) -> None:
    header = ["row", "data", "C", "webclf s (tol)", "one thread s", "variant s"]
    header += ["best peer s (tol)", "ratio", "added MB, ours / peer", "other peers"]
    publish("solvers-all", header, map(describe, heats))
    groups: dict[tuple[str, str], list[Comparison]] = {}
    for heat in heats:
        groups.setdefault((heat.row, heat.case.data), []).append(heat)
    means = {key: geometric_mean(heat.ratio for heat in group) for key, group in groups.items()}
    lines = [
        (
            row,
            data + ("†" if data.startswith(TUNED_ON) else ""),
            ROWS[row].goal or "",
            f"{max(heat.mark for heat in group)}{means[row, data]:.1f}",
            ", ".join(f"{heat.mark}{heat.ratio:.1f}" for heat in group) if len(group) > 1 else "",
        )
        for (row, data), group in groups.items()
    ]
    publish("solvers", ["row", "data († tuned on)", "goal", "times the best peer", "each C"], lines)

    figure = Figure(figsize=(7, 1 + 0.25 * len(means)), layout="constrained")
    axes, names = figure.subplots(), [f"{row}: {data}" for row, data in means]
    axes.barh(names, list(means.values()), color="#0072B2", log=True)
    axes.plot([ROWS[row].goal or np.nan for row, _ in means], names, "k|", markersize=12)
    axes.axvline(1, color="grey")
    axes.set(xlabel="times as fast as the best peer (| is the goal)", ylim=(len(names), -1))
    figure.savefig(OUTPUT / "solvers.png", dpi=150)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=", ".join(ROWS))
    parser.add_argument("--quick", action="store_true", help="one data set a row, at C = 1")
    parser.add_argument("-C", type=float, help="only this C, in the rows that have it")
    parser.add_argument("--goals", action="store_true", help="one data set for each goal")
    parser.add_argument("--minutes", type=float, default=np.inf, help="then start no further case")
    arguments = parser.parse_args()
    deadline = monotonic() + 60 * arguments.minutes
    usual = [
        name
        for name in (GOALS if arguments.goals else ROWS)
        if not (arguments.quick and name.startswith("large"))
    ]
    peers = "scikit-learn", "scikit-learn-intelex", "liblinear-official", "libsvm-official"
    print(describe_machine(*peers, "rehline", "cyanure"))
    if not MULTICORE:
        print("Without liblinear-multicore: WEBCLF_MULTICORE does not name its folder.")
    with TemporaryDirectory() as folder:
        track = Race(Path(folder), patience=15, repeats=3 if arguments.quick else 5)
        rows, only_C = arguments.rows or usual, arguments.C or (1 if arguments.quick else None)
        heats = []
        for heat in (
            heat for name in rows for heat in run_row(track, name, arguments.quick, only_C)
        ):
            heats.append(heat)
            if monotonic() > deadline:
                print(f"Out of time after {heat.row}.")
                break
        summarise(heats)
        track.close()


if __name__ == "__main__":
    main()
