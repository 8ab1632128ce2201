"""The views that show something. None of them changes the store, or waits for the model."""

import re
from collections import Counter
from datetime import datetime
from typing import Any, get_args
from urllib.parse import urlencode

from flask import abort, g, request

from webclf.errors import InputError
from webclf.labelling import assessment, search
from webclf.labelling.reading import read_page
from webclf.labelling.review.chart import lay_out
from webclf.labelling.review.context import (
    counts,
    is_multi_label,
    number,
    render,
    session,
    store,
    url,
)
from webclf.labels import Labels, count_members, members
from webclf.model.answers import Answer
from webclf.page import Page
from webclf.store.actions import pages_with_action
from webclf.store.label_queries import (
    read_group_label,
    read_group_labels,
    read_own_labels,
    stream_unlabelled_ids,
)
from webclf.store.learning_curve import read_curve
from webclf.training.few_labels.estimate import WORTHWHILE_GAIN

CHECK_ARGUMENTS = ("view", "text", "address", "label", "show", "min", "max", "after", "guess")

# n, s, j and u are for a new label, skip, junk and undo.
_LABEL_KEYS = "1234567890abcdefghiklmopqrtvwxyz"
_SUGGESTED, _LISTED_LABELS, _MATRIX_LABELS, _LISTED_PAIRS = 9, 50, 12, 30
_WEB_ADDRESS = re.compile(r"https?://", re.IGNORECASE)


def home() -> str:
    if not counts().n_labelled:
        return discover()
    return label() if counts().n_labelled + counts().n_junk < counts().n_pages else progress()


def status() -> dict[str, Any]:
    """Say what is being done and, if anything has changed since `version`, give the new frame."""
    activity = session().results.activity or session().learner.activity
    is_new = number("version") != g.version
    return {
        "version": g.version,
        "activity": activity and activity._asdict(),
        "frame": render("frame", request.args.get("screen", "")) if is_new else None,
    }


def discover() -> str:
    groups, by_group = session().learner.groups, read_group_labels(store().connection)
    own = read_own_labels(store().connection)
    named = {group.key: group.label_in(by_group, own) for group in groups or ()}
    return render("discover", "discover", here=url("discover"), groups=groups, named=named)


def label() -> str:
    learner, arguments = session().learner, request.args
    if "page" in arguments:
        if (page := next(store().intact_pages([number("page")]), None)) is None:
            raise InputError("This page has been removed from the store, or is damaged.")
    elif (page := learner.next_page(store())) is None:
        skipped = pages_with_action(store().connection, "skip")
        skipped &= set(stream_unlabelled_ids(store().connection))
        return render("label_none", "label", here=url("label"), skipped=sorted(skipped))
    run = {name: arguments[name] for name in ("then", "back") if name in arguments}
    explanation, found = learner.explain(page), learner.assessment
    # A model that was trained on a wrong label tends to repeat it, which is no help in a check.
    held_out = found.held_out.get(page.id or 0) if found and run else None
    answer = held_out.answer if held_out else explanation.answer if explanation else None
    if answer and not set(members(answer.label)) <= set(counts().names):
        answer = None  # The model is from before a label was renamed or deleted.
    return render(
        "label",
        "label",
        here=url("label", page=page.id, **run),
        run=run,
        page=page,
        is_link=bool(_WEB_ADDRESS.match(page.url)),
        reading=read_page(page),
        group_label=read_group_label(store().connection, page.id or 0),
        answer=answer,
        is_held_out=bool(held_out),
        comparisons=explanation.comparisons if explanation else [],
        choices=_choices(page, answer),
    )


def _choices(page: Page, answer: Answer | None) -> list[tuple[str, str]]:
    """Return (key, label) for every label or, if there are too many, for this page's likeliest."""
    names = counts().names
    if len(names) > len(_LABEL_KEYS):
        likeliest = session().learner.likeliest(page, _SUGGESTED)
        needed = [*members(page.label), *members(answer.label if answer else None)]
        commonest = [name for name, _ in counts().own.most_common(_SUGGESTED)]
        known = set(names)
        offered = dict.fromkeys([*needed, *likeliest, *commonest, *names[:_SUGGESTED]])
        names = [name for name in offered if name in known][: max(_SUGGESTED, len(set(needed)))]
    return list(zip([*_LABEL_KEYS, *[""] * len(names)], names, strict=False))


def progress() -> str:
    found, curve = session().learner.assessment, read_curve(store().connection)
    if found and found.point:
        curve = [*(point for point in curve if point.n_labels < found.point.n_labels), found.point]
    gain = found.expected_gain(curve) if found else None
    return render(
        "progress",
        "progress",
        here=url("progress"),
        assessment=found,
        fewest=assessment.FEWEST_TO_SCORE,
        gain=gain,
        more_labels_help=gain is not None and gain >= WORTHWHILE_GAIN,
        curve=curve,
        chart=lay_out(curve) if len(curve) > 1 else None,
        largest=sorted(counts().names, key=lambda name: -counts().own[name])[:_LISTED_LABELS],
        by_group=_count_by_group(),
    )


def check() -> str:
    arguments = {name: request.args[name] for name in CHECK_ARGUMENTS if name in request.args}
    view = arguments.get("view", "search")
    if view not in ("search", "mistakes", "confusion", "cell"):
        abort(404)
    found = _search(arguments) if view == "search" else _held_out(view, arguments)
    template = "check_search" if view == "search" else "check_held_out"
    return render(
        template, "check", view=view, arguments=arguments, back=urlencode(arguments), **found
    )


def _search(arguments: dict[str, str]) -> dict[str, Any]:
    show: Any = arguments.get("show", "all")
    if show not in get_args(search.Show):
        abort(400)
    least, most = (number(end) / 100 if arguments.get(end) else None for end in ("min", "max"))
    text, address, name = (arguments.get(key, "") for key in ("text", "address", "label"))
    name = Labels(counts().names).tidy(name) or ""
    query, model = search.Query(text, address, name, show, least, most), session().learner.model
    return {
        "hits": search.search(store(), query, model, number("after", 0)),
        "max_hits": search.MAX_HITS,
        "lacks_confidence": query.asks_confidence
        and not (model and model.target.inverse_temperature),
    }


def _held_out(view: str, arguments: dict[str, str]) -> dict[str, Any]:
    found = session().learner.assessment
    held_out = found.current(read_own_labels(store().connection)) if found else {}
    cells, ids = assessment.count_confusions(held_out), []
    if view == "mistakes":
        ids = assessment.likely_mistakes(held_out, pages_with_action(store().connection, "relabel"))
    elif view == "cell":
        ids = assessment.pages_in_cell(
            held_out, arguments.get("label", ""), arguments.get("guess", "")
        )
    start = number("after", 0)
    hits = search.describe_pages(store(), ids[start : start + search.MAX_HITS])
    totals = Counter[str]()
    for (name, _), size in cells.items():
        totals[name] += size
    shown = {name for pair in cells for name in pair}
    has_matrix = len(shown) <= _MATRIX_LABELS and not is_multi_label()
    return {
        "n_held_out": len(held_out),
        "hits": [hit._replace(guess=held_out[hit.id].answer) for hit in hits],
        "n_pages": len(ids),
        "more": start + search.MAX_HITS if start + search.MAX_HITS < len(ids) else None,
        "cells": cells,
        "totals": totals,
        "matrix": [name for name in counts().names if name in shown] if has_matrix else None,
        "pairs": [(pair, n) for pair, n in cells.most_common() if pair[0] != pair[1]][
            :_LISTED_PAIRS
        ],
    }


def labels() -> str:
    typed = request.args.get("q", "")
    matching = [name for name in counts().names if typed.casefold() in name.casefold()]
    return render(
        "labels",
        "labels",
        typed=typed,
        listed=matching[:_LISTED_LABELS],
        n_matching=len(matching),
        keys=dict(zip(counts().names, _LABEL_KEYS, strict=False))
        if len(counts().names) <= len(_LABEL_KEYS)
        else {},
        by_group=_count_by_group(),
    )


def finish() -> str:
    path = session().model_path
    return render(
        "finish",
        "finish",
        here=url("finish"),
        model_path=path,
        saved_at=datetime.fromtimestamp(path.stat().st_mtime) if path.exists() else None,
        is_saved="saved" in request.args,
        can_train=len(counts().own + _count_by_group()) > 1,
    )


def _count_by_group() -> Counter[str]:
    return count_members(Counter(read_group_labels(store().connection).values()).items())
