import gzip
import io
import random
from pathlib import Path

import pytest

from webclf import sheets
from webclf.errors import InputError
from webclf.labels import Labels
from webclf.sheets import BadRow, read_rows, read_sheet, write_sheet

CLEAN = [{"url": "https://a.org/", "label": "café"}, {"url": "https://b.org/", "label": "007"}]


def cells(path, *columns):
    return [row.cells for row in read_sheet(path, *(columns or (["url"], ["label"])))]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "text",
    [
        "url,label\nhttps://a.org/,café\nhttps://b.org/,007",
        "URL;Label\r\nhttps://a.org/;café\r\n;\r\nhttps://b.org/;007\r\n;\r\n",
        "url\tlabel\rhttps://a.org/\tcafé\rhttps://b.org/\t007\r",
        "Sites, 2024;\n\nLabel ;Notes;Url \ncafé;a, b;https://a.org/\n007;;https://b.org/;\n",
        'sep=,\n# exported\n"url", "label"\n"https://a.org/", "café" \nhttps://b.org/ ,007\n',
        "sep=|\nurl|label|a, b, c, d\nhttps://a.org/|café\nhttps://b.org/|007",
        '"sep=:"\nurl:label\n"https://a.org/":café\n"https://b.org/":007',
        "url | label\nhttps://a.org/ | café\nhttps://b.org/ | 007",
        '"Notes;\nif any";"URL\n(in full)";Label (one)\n;https://a.org/;café\n;https://b.org/;007',
        'note\turl\tlabel\n"Hi" she said\thttps://a.org/\tcafé\n"Oh\thttps://b.org/\t007',
        'note\turl\tlabel\n"Hi\thttps://a.org/\tcafé\n5"\thttps://b.org/\t007',
        'note,url,label\n"Hi, you" he said,"https://a.org/" ,café\n"a\nb",https://b.org/,007',
        "Link,Category\nhttps://a.org/,café\nLink,Category\n#https://c.org/,x\nhttps://b.org/,007",
    ],
)
def test_a_sheet_reads_the_same_however_it_was_saved(tmp_path, text, encoding):
    (path := tmp_path / "sheet.csv").write_bytes(text.encode(encoding))
    assert cells(path) == CLEAN


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", b"\n\n", "is empty"),
        ("a.csv", b"name,kind\na,b\n", "no column named 'url'. It begins with 'name, kind'"),
        ("a.csv", b"url,label,Label\na,b,c\n", "two columns named 'label'"),
        ("a.csv", b"url,label\nhttp://a.org/1,2,news\n", "line 2: 3 cells where 2"),
        ("a.csv", b'url,label\na.org,"news\nb.org,shop\n', "line 2: .* quote is left open"),
        ("a.csv", "url,label\na.org,café\n".encode("cp1252"), "not UTF-8 text. Save it as"),
        ("a.xlsx", b"PK\3\4", "is damaged"),
        ("a.csv.gz", gzip.compress(b"url\na.org\n")[:-9], "cut short"),
    ],
)
def test_an_unusable_sheet_gets_its_cause(tmp_path, name, content, message):
    (path := tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=message):
        cells(path)


def test_rows_know_their_line(tmp_path):
    (path := tmp_path / "a.csv").write_text('Title\nurl,label\n\na,"x\ny"\nb,z\n')
    assert [row.line for row in read_sheet(path, ["url"])] == [4, 6]


def test_stray_quotes_stay_text_and_a_bad_row_costs_only_itself(tmp_path):
    (path := tmp_path / "a.tsv").write_text('text\tlabel\n"Hello" she said\tx\n')
    assert cells(path, ["text"]) == [{"text": '"Hello" she said'}]
    (path := tmp_path / "a.csv").write_text('text,label\n"open,x\nb,y\n"c\nd",z\ne,f,g\nh,i\n')
    rows = read_rows(path, ["text"])
    found = [(row.line, None if isinstance(row, BadRow) else row.cells["text"]) for row in rows]
    assert found == [(2, None), (3, "b"), (4, "c\nd"), (6, None), (7, "h")]


def test_open_quotes_take_linear_time(tmp_path):
    (path := tmp_path / "a.csv").write_text("text,label\n" + 'a","b\n' * 50_000)
    assert sum(isinstance(row, BadRow) for row in read_rows(path, ["text"])) == 50_000


def test_long_lines_and_bombs_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(sheets, "FREE_EXPANSION_BYTES", 1000)
    (bomb := tmp_path / "a.csv.gz").write_bytes(gzip.compress(b"url\n" + b"\n" * 10**6))
    with pytest.raises(InputError, match="over 200 times its size"):
        cells(bomb)
    monkeypatch.setattr(sheets, "MAX_LINE_CHARACTERS", 1000)
    (long := tmp_path / "a.csv").write_text("url\n" + "a" * 5000)
    with pytest.raises(InputError, match="over the limit of 1,000 characters"):
        cells(long)


def test_formulas_are_written_as_text_and_numbers_as_numbers():
    write_sheet(stream := io.StringIO(), ["a"], [["=1+1", "@x", " +A1", "-1", -0.5, None, "it's"]])
    assert stream.getvalue() == "a\n'=1+1,'@x,' +A1,-1,-0.5,,it's\n"


def test_what_is_written_reads_back(tmp_path):
    random_ = random.Random(0)
    words = ["".join(random_.choices("='+-@\",;\n\t#a1é", k=4)).strip() for _ in range(3000)]
    rows = list(zip(words[::2], words[1::2], strict=True))
    with (path := tmp_path / "a.csv").open("w", encoding="utf-8", newline="") as stream:
        write_sheet(stream, ["label", "text"], rows)
    assert [tuple(row.values()) for row in cells(path, ["label"], ["text"])] == rows


def test_labels_get_one_spelling():
    labels = Labels(known=["News"])
    typed = ["Shop", "shop ", "ＳＨＯＰ", "\x1b[32mshop\0", "news", "None", "NA", "007", " ", None]
    expected = ["Shop"] * 4 + ["News", "None", "NA", "007", None, None]
    assert [labels.tidy(label) for label in typed] == expected


def test_turkish_labels_lose_their_case_and_keep_their_letters():
    labels = Labels(["sağlık", "eğitim", "sınır"])
    typed = ["SAĞLIK", "EĞİTİM", "sinir"]
    assert [labels.tidy(label) for label in typed] == ["sağlık", "eğitim", "sinir"]


def test_a_label_has_a_limit():
    with pytest.raises(InputError, match="limit of 255 characters"):
        Labels(known=["a" * 256]).tidy("a" * 256)


def test_likely_typos_are_rare_and_one_slip_away():
    common = ["sport", "news", "cars", "cats", "level1"] * 10
    labels = Labels([*common, "sports", "nwes", "level2", "weather"])
    assert labels.likely_typos() == [("sports", "sport"), ("nwes", "news")]


def test_a_full_stop_makes_no_new_label():
    labels = Labels(["news", "Misc.", ".NET", "..."])
    typed = ["News.", "misc", "NET", ".."]
    assert [labels.tidy(label) for label in typed] == ["news", "Misc.", "NET", ".."]


@pytest.mark.parametrize(
    ("path", "cause"),
    [
        ("store/fixtures/release-0.2.db", "is a database"),
        ("model/released/0.1.0/pages.webclf", "is a model"),
        ("model/released/0.2.0/pages.webclf", "is a model"),
    ],
)
def test_a_store_or_model_in_place_of_a_sheet_is_named(path, cause):
    with pytest.raises(InputError, match=cause):
        list(read_rows(Path(__file__).parent / path, ["url"]))
