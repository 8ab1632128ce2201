import csv
import os
import pty
import random
import shutil
import subprocess
from urllib.parse import urlsplit

import openpyxl
import pytest

from benchmarks.web_proxy import Reply, Site, imitating
from webclf import fill
from webclf.errors import InputError

WORDS = {
    "bakery": "bread flour oven cake pastry dough butter loaf yeast sugar baker crust rye bun tart",
    "garage": "engine brake tyre motor clutch diesel repair gearbox oil wheel axle exhaust van car",
}
TEXTS = WORDS | {"both": " ".join(WORDS.values())}
PARKED = "<title>For sale</title><h1>This domain is for sale</h1><p>Buy this domain. Make an offer."
SHELL = "<title>App</title><div id=root></div><script src=/app.js></script>"


def page(domain, path):
    """A domain's name says what it holds."""
    kind = domain.removesuffix(".test").rstrip("0123456789")
    if path == "/app.js":
        return Reply(f"root.append({WORDS['garage']!r})", 200, {"Content-Type": "text/javascript"})
    if path == "/robots.txt" or kind not in TEXTS:
        return {"parked": PARKED, "shell": SHELL}.get(kind) if path == "/" else None
    words = random.Random(domain + path).choices(TEXTS[kind].split(), k=200)
    return f"<title>{words[0]}</title><a href=/about>About us</a><p>{' '.join(words)}"


@pytest.fixture
def web(monkeypatch, tmp_path):
    kinds = (*TEXTS, "parked", "shell", "gone")
    sites = {f"{kind}{n}.test": Site() for kind in kinds for n in range(41)}
    sites |= {f"moved{n}.test": Site(moved_to=f"https://bakery{n}.test") for n in (1, 2)}
    sites["garage8.test"] = Site(schemes=("http",), prefixes=("www.",))
    monkeypatch.chdir(tmp_path)

    def answer(domain, path):
        web.on_request(domain)
        return page(domain, path)

    with imitating(sites, answer) as web, web.in_this_process():
        web.on_request = lambda domain: None
        yield web


def firms(*more):
    rows = [["Name", "Website", "Sector"]]
    for n in range(9):
        rows += [[f"{kind} {n}", f"{kind}{n}.test", kind if n < 7 else ""] for kind in WORDS]
    return [*rows, *map(list, more)]


def save(name, rows):
    if isinstance(rows[0], dict):
        rows = [list(rows[0]), *([row.get(key, "") for key in rows[0]] for row in rows)]
    if name.endswith(".csv"):
        with open(name, "w", newline="") as file:
            csv.writer(file).writerows(rows)
    else:
        book = openpyxl.Workbook()
        for row in rows:
            book.active.append(row)
        book.save(name)


def load(name):
    if name.endswith(".csv"):
        with open(name, encoding="utf-8-sig") as file:
            return list(csv.DictReader(file))
    header, *rows = openpyxl.load_workbook(name).active.values
    return [{key: cell or "" for key, cell in zip(header, row, strict=True)} for row in rows]


def by_name(name):
    return {row["Name"]: row for row in load(name)}


def run(sheet, output, **options):
    return fill(sheet, output, delay=0, **options)


def users_labels(filled):
    """Return the labels that the user gave to the sites numbered 7 and 8, which began with none."""
    rows = [row for row in filled.rows if row.origin.startswith("your") and row.url]
    return {
        urlsplit(r.url).hostname.removeprefix("www."): r.label
        for r in rows
        if "7." in r.url or "8." in r.url
    }


def test_every_row_comes_back_with_its_answer(web):
    rows = firms(
        ("repeat", "http://www.bakery8.test/", ""), ("", "", ""), ("none", "no website", "garage"),
        ("mail", "a@b.test", ""), ("dead", "dead1.test", ""), ("parked", "parked1.test", "bakery"),
        ("shell", "shell1.test", "?"), ("twin", "moved1.test", ""),
        ("clash", "moved2.test", "garage"), ("wrong", "bakery9.test", "Garage "),
    )  # fmt: skip
    save("in.xlsx", rows)
    done = web.run("fill", "in.xlsx", "-o", "out/filled.xlsx", "--delay", 0)
    assert "moved1.test has moved to another domain: https://bakery1.test/" in done.stderr
    assert [list(row.values())[:3] for row in load("out/filled.xlsx")] == rows[1:]
    found = by_name("out/filled.xlsx")
    expected = {
        "bakery 0": ("bakery", "ok", "your label"),
        "garage 8": ("garage", "ok", "guessed"),
        "repeat": ("bakery", "ok", "guessed"),
        "": ("", "", ""),
        "none": ("garage", "failed", "not a web address"),
        "mail": ("", "failed", "an email"),
        "dead": ("", "failed", "proxy"),
        "parked": ("bakery", "unusable", "parked"),
        "shell": ("", "unusable", "script"),
        "twin": ("bakery", "ok", "same site as row 4; moved to bakery1.test"),
        "clash": ("garage", "unsure", "different labels"),
        "bakery 2": ("bakery", "unsure", "different labels"),
        "wrong": ("garage", "unsure", 'looks wrong; the site reads like "bakery"'),
    }
    for name, (label, status, reason) in expected.items():
        assert (found[name]["webclf_label"], found[name]["webclf_status"]) == (label, status), name
        assert reason in found[name]["webclf_reason"], name
    assert found["garage 8"]["webclf_confidence"] > 0.6
    assert found["twin"]["webclf_url"] == "https://bakery1.test/"
    for text in ("Accuracy by site: 92.9%", "14 labelled sites", "row 29", "would help 1 row"):
        assert text in done.stdout

    save("new.csv", [["Domain"], ["garage20.test"], ["dead2.test"]])
    filled = run("new.csv", "new-filled.csv", model="out/filled.webclf")
    assert [(row.label, row.status) for row in filled.rows] == [("garage", "ok"), (None, "failed")]
    save("new.csv", [["url", "label"], ["garage20.test", "Bakery"], ["garage21.test", "tyres"]])
    filled = run("new.csv", "checked.csv", model="out/filled.webclf")
    assert [row.reason for row in filled.rows] == ["label looks wrong", ""]
    save("new.csv", [["Domain"], ["dead2.test"]])
    assert run("new.csv", "dead.csv", model="out/filled.webclf").rows[0].status == "failed"


@pytest.mark.parametrize("suffix", [".csv", ".xlsx"])
def test_corrections_are_read_back_and_stay(web, suffix):
    sheet, output = "in" + suffix, "filled" + suffix
    save(sheet, firms(("none", "no website", ""), ("gone", "gone1.test", "")))
    assert users_labels(run(sheet, output)) == {}

    rows = by_name(output)
    rows["bakery 7"]["Sector"] = "garage"
    rows["garage 7"]["webclf_label"] = "bakery"
    rows["none"]["webclf_label"] = "bakery"
    rows["added"] = {"Name": "added", "Website": "garage18.test", "webclf_label": "garage"}
    edited = [{"Note": f"on {name}", **rows[name]} for name in sorted(rows, reverse=True)]
    save(output, edited)
    corrections = {"bakery7.test": "garage", "garage7.test": "bakery", "garage18.test": "garage"}
    for arguments in [(sheet, output)] * 2 + [(output, output), (output, "other" + suffix)]:
        assert users_labels(run(*arguments)) == corrections
        rows = by_name(arguments[1])
        assert [row["Note"] for row in rows.values()] == [row["Note"] for row in edited]
        assert [rows[name]["webclf_label"] for name in ("garage 7", "none")] == ["bakery"] * 2
        assert (rows["bakery 7"]["Sector"], rows["garage 7"]["Sector"]) == ("garage", "")
    assert len(web.urls) == len(set(web.urls))

    # Both files change: the output is filtered, and the sheet gains a row and a label.
    save(output, [row for row in load(output) if row["Name"] != "garage 0"])
    rows = firms(("none", "no website", ""), ("new", "bakery30.test", ""))
    rows[17][2] = "bakery"
    save(sheet, rows)
    with pytest.warns(UserWarning, match=f"kept as filled.1{suffix}"):
        assert users_labels(run(sheet, output)) == corrections | {"bakery8.test": "bakery"}
    found = by_name(output)
    assert list(found) == [*(row[0] for row in rows[1:]), "added"]
    assert (found["none"]["Note"], found["none"]["webclf_label"]) == ("on none", "bakery")
    assert len(load("filled.1" + suffix)) == 20


def test_names_need_no_label(web):
    save("in.csv", [row[:2] for row in firms()])
    filled = run("in.csv", "out.csv", names="bakery: bread, cake; garage: car, engine")
    assert [row.label for row in filled.rows] == ["bakery", "garage"] * 9


@pytest.mark.skipif(not shutil.which("chromium"), reason="no chromium on PATH")
def test_a_later_run_renders_the_shells(web):
    save("in.csv", firms(("app", "shell1.test", "")))
    assert run("in.csv", "out.csv").rows[-1].status == "unusable"
    assert run("in.csv", "out.csv", render=True).rows[-1].label == "garage"


def test_a_killed_run_goes_on(web):
    save("in.csv", firms())
    process = subprocess.Popen(web.command("fill", "in.csv", "-o", "out.csv", "--delay", 2))
    web.on_request = lambda domain: (
        web.urls[-1:] == ["https://bakery8.test/about"] and process.kill()
    )
    assert process.wait() == -9
    web.log.clear()
    assert [row.status for row in run("in.csv", "out.csv").rows] == ["ok"] * 18
    assert "https://bakery8.test/" not in web.urls


def test_guesses_never_become_labels(web):
    save("in.csv", firms())
    run("in.csv", "filled.csv")
    rows = load("filled.csv")
    rows[-1]["webclf_label"] = "bakery"
    save("mailed.xlsx", rows)
    assert users_labels(run("mailed.xlsx", "a.xlsx")) == {"garage8.test": "bakery"}

    bare = [{key: row[key] for key in list(row)[:4]} for row in rows]
    save("filled.csv", bare)
    assert users_labels(run("in.csv", "filled.csv")) == {"garage8.test": "bakery"}
    save("bare.csv", bare)
    with pytest.warns(UserWarning, match="4 labels in webclf_label may be guesses"):
        assert users_labels(run("bare.csv", "b.csv")) == {}


def test_an_output_that_is_saved_during_a_run_is_read(web):
    save("in.csv", firms())
    run("in.csv", "filled.csv")
    rows = load("filled.csv")
    rows[-1]["Sector"] = "bakery"
    web.on_request = lambda domain: save("filled.csv", rows)
    save("in.csv", firms(("new", "garage40.test", "")))
    with pytest.warns(UserWarning, match="made anew"):
        assert users_labels(run("in.csv", "filled.csv")) == {"garage8.test": "bakery"}


@pytest.mark.parametrize(
    ("rows", "output", "message"),
    [
        (firms(), "in.csv", "also an input"),
        (firms(), "seeds.csv", "holds labels or seeds"),
        (firms(), "out.ods", "name an .xlsx or a .csv"),
        ([row[:2] for row in firms()], "out.csv", "no column that looks like labels"),
        ([["url", "label"], ["a.test", "x"]], "out.csv", "only the label 'x'"),
        ([["Name", "Email"], ["a", "a@b.test"]], "out.csv", "no column of web addresses"),
    ],
)
def test_bad_input_is_refused_before_anything_is_fetched(web, rows, output, message):
    save("in.csv", rows)
    save("seeds.csv", firms())
    with pytest.raises(InputError, match=message):
        run("in.csv", output)
    assert (web.log, sorted(os.listdir())) == ([], ["in.csv", "seeds.csv"])


def test_a_terminal_is_asked_which_column(web):
    save("in.csv", [["Old", "New"], ["a.test", "b.test"]])
    ours, theirs = pty.openpty()
    os.write(ours, b"2\n")
    command = web.command("fill", "in.csv", "-o", "out.csv")
    subprocess.run(command, stdin=theirs, stderr=theirs, timeout=120)
    os.close(theirs)
    shown = os.read(ours, 4096).decode()
    os.close(ours)
    assert "2. New" in shown
    assert "no column that looks like labels" in shown


def test_several_labels_go_in_and_come_out(web):
    rows = firms(("twice", "garage0.test", "bakery"), ("copy", "garage0.test", ""))
    rows += [[f"both {n}", f"both{n}.test", "Garage ;bakery" * (n < 7)] for n in range(9)]
    with open("in.csv", "w") as file:  # As typed by hand: no quotes, though `;` parts the cells.
        file.writelines(";".join(row) + "\n" for row in rows)
    with pytest.raises(InputError, match=r"row 22.*--multi-label"):
        run("in.csv", "out.xlsx")
    assert not os.path.exists("out.db")

    done = web.run("fill", "in.csv", "-o", "out.xlsx", "--delay", 0, "--multi-label")
    assert "micro-F1" in done.stdout
    found = by_name("out.xlsx")
    names = ("both 0", "both 8", "bakery 8", "twice", "copy")
    both = "bakery; garage"
    assert [found[name]["webclf_label"] for name in names] == [both, both, "bakery", "bakery", both]
    assert 0 < found["both 8"]["webclf_confidence"] <= 1

    found["both 7"]["webclf_label"] = "Garage;bakery;"  # The same labels: no correction.
    found["bakery 8"]["webclf_label"] = "garage; bakery"
    save("out.xlsx", list(found.values()))
    filled = run("in.csv", "out.xlsx", multi_label=True)
    assert users_labels(filled) == {"bakery8.test": ("bakery", "garage")}

    save("more.csv", [["url", "label"], ["both20.test", ""], ["bakery20.test", both]])
    first, second = run("more.csv", "more-out.csv", model=filled.model).rows
    assert first.label == second.label == ("bakery", "garage") and first.origin == "guessed"


def test_a_label_whose_sites_are_all_gone_is_named(web):
    save("in.csv", firms(["Gone", "gone1.test", "florist"]))
    notes = fill("in.csv", "out.csv", delay=0).training.notes
    assert any(note.startswith("The model lacks 'florist'") for note in notes)
