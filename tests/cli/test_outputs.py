"""No output destroys a user's work, and each kind of destination is written as it should be."""

import gzip
import json
import os
import stat
import subprocess
import sys

import pytest

from webclf import load, read_pages, sweep
from webclf.cli.output import print_table
from webclf.errors import InputError
from webclf.files import open_output
from webclf.store.database import Store

PAGE = "<p>bread, cheese and garlic soup"


@pytest.fixture
def work(tmp_path, monkeypatch, make_pages, model_file):
    """A working folder with a store, a model and a page."""
    monkeypatch.chdir(tmp_path)
    with Store.open("pages.db", create=True) as store:
        store.add_pages(make_pages(each=2))
    (tmp_path / "model").write_bytes(model_file.read_bytes())
    (tmp_path / "a.html").write_text(PAGE)
    return tmp_path


COMMANDS = [
    ("train", "pages.db", "--folds", 0),
    ("predict", "model", "pages.db"),
    ("predict", "model", "pages.db", "--by", "site"),
    ("explain", "model", "a.html"),
    ("export", "--db", "pages.db", "--format", "csv"),
    ("export", "--db", "pages.db", "--format", "jsonl"),
    ("export", "--db", "pages.db", "--format", "warc"),
    ("export", "--db", "pages.db", "--format", "svmlight"),
    ("label", "--db", "pages.db", "--sample", 3),
]
each_command = pytest.mark.parametrize("command", COMMANDS, ids=lambda c: f"{c[0]}-{c[-1]}")

SHEETS = {
    "filled.csv": b"id,url,label,title,excerpt\n1,http://a.org/,,t,e\n2,http://b.org/,news,t,e\n",
    "noted.csv": b"id,url,label,title,excerpt,notes\n1,http://a.org/,,t,e,ask Kim\n",
    "excel.csv": "My labels;\r\nURL;Label\r\na.org;caf\xe9\r\n".encode("cp1252"),
    "wide.txt": "url\tlabel\na.org\tnews\n".encode("utf-16"),
    "seeds.txt": b"example.org/news/,news\n",
    "checked.csv": b"input,url,label,confidence,runner_up,status,reason,mine\na,,x,0.9,y,ok,,y\n",
    "resaved.csv": b"url,label,title,text\r\nhttp://a.org/,news,t,e\r\n",
    "book.xlsx": b"PK\3\4",
}


@each_command
def test_no_command_writes_over_a_store_or_a_sheet(cli, work, command):
    for name, content in SHEETS.items():
        (work / name).write_bytes(content)
    with Store.open("other.db", create=True) as store:
        store.add_pages(read_pages("a.html"))
    os.symlink("other.db", "soft.csv")
    os.link("other.db", "hard.csv")
    os.symlink("other.db-wal", "log.csv")
    before = {path: path.read_bytes() for path in work.iterdir() if path.exists()}
    for name in [
        *SHEETS,
        "other.db",
        "other.db-wal",
        "other.db-shm",
        "other.db-counts",
        "soft.csv",
        "hard.csv",
        "log.csv",
    ]:
        with pytest.raises(InputError, match="would be lost"):
            cli(*command, "-o", name)
    assert {path: path.read_bytes() for path in work.iterdir() if path.exists()} == before


@each_command
def test_a_command_replaces_its_own_output_and_keeps_its_mode(cli, work, command):
    target = work / "new" / ("x" * 255)
    os.symlink(target, "link")
    cli(*command, "-o", "link")
    target.chmod(0o640)
    first = target.stat()
    cli(*command, "-o", "link")
    assert (work / "link").is_symlink() and list(target.parent.iterdir()) == [target]
    assert target.stat().st_ino != first.st_ino and stat.S_IMODE(target.stat().st_mode) == 0o640


@each_command
def test_an_open_descriptor_is_appended_to(cli, work, command):
    with open("log", "ab", buffering=0) as log:
        log.write(b"earlier\n")
        cli(*command, "-o", f"/dev/fd/{log.fileno()}")
    earlier, written = (work / "log").read_bytes().split(b"\n", 1)
    assert earlier == b"earlier" and len(written) > 100
    if command[0] == "train":
        (work / "copy").write_bytes(written)
        assert load("copy").predict([PAGE]) == ["food"]


def test_standard_output_and_input_are_the_shells_files(work):
    command = [sys.executable, "-m", "webclf", "predict", "model", "-", "-o"]
    (work / "log").write_text("earlier\n")
    with open("log", "a") as log:
        subprocess.run([*command, "/dev/stdout"], input=b"a.html\n", stdout=log, check=True)
    earlier, header, row = (work / "log").read_text().splitlines()
    assert (earlier, header[:9], row[:12]) == ("earlier", "input,url", "a.html,,food")
    done = subprocess.run([*command, "a.html"], input=b"a.html\n", capture_output=True)
    assert b"also an input" in done.stderr and (work / "a.html").read_text() == PAGE


@pytest.mark.parametrize("output", ["a.html/out", "new/" + "x" * 256, "loop", "/dev/fd/987", "."])
def test_an_unwritable_path_is_refused_before_the_source_is_read(cli, work, output):
    os.symlink("loop", "loop")
    with pytest.raises(InputError, match=r"Cannot write|is a folder"):
        cli("train", "absent.db", "-o", output)
    assert not (work / "new").exists()


@pytest.mark.parametrize("source", ["saved", "manifest.csv", "list.txt"])
def test_a_file_that_is_read_through_another_is_an_input(cli, work, source):
    (work / "saved" / "food").mkdir(parents=True)
    (work / "saved" / "food" / "b.html").write_text(PAGE)
    (work / "manifest.csv").write_text("path,label\nsaved\\food\\b.html,food\n")
    (work / "list.txt").write_text("saved/food/b.html\n")
    for command in (("train",), ("predict", "model")):
        with pytest.raises(InputError, match=f"also an input, through {source}"):
            cli(*command, source, "-o", "saved/food/b.html")
    assert (work / "saved" / "food" / "b.html").read_text() == PAGE


@pytest.mark.parametrize("name", ["out.csv", "out.jsonl", "out.txt"])
def test_an_earlier_output_in_the_folder_that_is_read_is_replaced(cli, work, name):
    (work / "saved").mkdir()
    (work / "saved" / "b.html").write_text(PAGE)
    for _ in range(2):
        cli("predict", "model", "saved", "-o", f"saved/{name}")
    assert "food" in (work / "saved" / name).read_text()


def test_python_and_folders_follow_the_same_rules(cli, work):
    with pytest.raises(InputError, match="is a store"):
        load("model").save("pages.db")
    (work / "out").mkdir()
    os.link("pages.db", "out/time-vs-c.png")
    with pytest.raises(InputError, match="is a store"):
        sweep("a.html", "out")
    for command in (("demo",), ("plot", "results.csv")):
        with pytest.raises(InputError, match="is a store"):
            cli(*command, "-o", "out")
    assert os.listdir("out") == ["time-vs-c.png"]


def test_a_scratch_copy_is_private_and_a_failure_leaves_the_old_file(tmp_path):
    (tmp_path / "out").write_text("old")
    (tmp_path / "out").chmod(0o600)
    with pytest.raises(KeyboardInterrupt), open_output(tmp_path / "out") as file:
        assert stat.S_IMODE(os.fstat(file.fileno()).st_mode) == 0o600
        raise KeyboardInterrupt
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_a_compressed_export_can_be_made_again(cli, work):
    for _ in range(2):
        cli("export", "--db", "pages.db", "-o", "all.jsonl.gz")
    with gzip.open("all.jsonl.gz") as lines:
        assert len([json.loads(line) for line in lines]) == 24


def test_escape_characters_stay_text_in_errors_and_warnings(webclf, work):
    escape = "\x1b]0;x\x07\x9b2J\r"
    (work / "table.csv").write_text(f'"a{escape}",b\n1,2\n')
    for arguments, code in (
        (("train", "table.csv", "--target", "c", "-o", "m"), 1),
        (("status", "--db", f"no{escape}.db"), 1),
        (("status", "--db", "pages.db", escape), 2),
        (("label", "--db", "pages.db", "--sample", 1, "-o", f"s{escape}.csv"), 0),
    ):
        done = webclf(*arguments, code=code)
        assert done.stderr and (done.stdout + done.stderr).replace("\n", "").isprintable()


def test_a_table_is_aligned_and_nothing_in_it_is_markup_or_cut(capsys):
    print_table(("name", "n"), [("[red]:dog:\x1b", 5), ("日本", "1,200"), ("x y" * 999, "")])
    header, marked, wide, long = capsys.readouterr().out.splitlines()
    assert marked.split() == ["[red]:dog:", "5"] and long == "x y" * 999
    assert len(header) == len(marked) == len(wide) + 2 == 2997 + 2 + 5
