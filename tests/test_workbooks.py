import csv
import datetime
import shutil
import subprocess
import zipfile

import openpyxl
import pytest
import xlsxwriter

from webclf import read_pages
from webclf.errors import InputError
from webclf.files import check_writable, open_text_output
from webclf.sheets import read_sheet, write_sheet
from webclf.sources.partitions import split_source
from webclf.sources.seeds import read_seeds
from webclf.sources.tables import read_table
from webclf.workbooks.editing import Edits, edit_workbook
from webclf.workbooks.tabs import read_tabs


def save(path, rows):
    with open_text_output(path, encoding="utf-8-sig") as stream:
        write_sheet(stream, rows[0], rows[1:])
    return path


def rewrite(path, part, change):
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    parts[part] = change(parts[part])
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in parts.items():
            archive.writestr(name, content)


@pytest.fixture
def seeds(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "seeds.xlsx") as book:
        book.add_worksheet("Read me").write_column(0, 0, ["Notes"] * 20)
        (old := book.add_worksheet("Old")).write_column(0, 0, ["url", "old.test"])
        old.hide()
        sheet = book.add_worksheet("Sites")
        sheet.merge_range("B1:D1", "Sites; all; of; them; 2024")
        sheet.write_row("B3", ["Website", "Category", "Notes"])
        sheet.write_row("B4", ["a.test", 7, "two\nlines"])
        sheet.write_url("B5", "https://b.test/x", string="website")
        sheet.write_formula("B6", '=HYPERLINK("https://c.test/","here")', None, "here")
        sheet.merge_range("C5:C6", "shop")
        sheet.write("B7", "d.test")
        sheet.write("C7", datetime.date(2024, 3, 1), book.add_format({"num_format": "d/m/yy"}))
        sheet.set_row(6, options={"hidden": True})
        sheet.write("B8", "no website")
    return path


@pytest.mark.parametrize("suffix", ["xlsx", "ods", "xls"])
def test_seeds_are_read_as_a_person_sees_them(seeds, suffix, tmp_path):
    if suffix != "xlsx":
        if not shutil.which("soffice"):
            pytest.skip("needs LibreOffice")
        profile = f"-env:UserInstallation={tmp_path.as_uri()}/profile"
        subprocess.run(
            ["soffice", profile, "--convert-to", suffix, seeds], cwd=tmp_path, check=True
        )
    linked = [("https://b.test/x", "shop"), ("https://c.test/", "shop")] * (suffix != "xls")
    with pytest.warns(UserWarning) as warned:
        found = read_seeds(seeds.with_suffix("." + suffix))
    assert [seed[:2] for seed in found] == [
        ("a.test", "7"), *linked, ("d.test", "2024-03-01"),
    ]  # fmt: skip
    assert "line 8: 'no website'" in str(warned[-1].message)


def test_tables_and_manifests_may_be_workbooks(tmp_path):
    rows = [["x", "z", "label"], [1.234, 1e-9, "a,\nb"], [0.1 + 0.2, 1234, 1]]
    table = read_table(save(tmp_path / "table.xlsx", rows))
    assert table.X.tolist() == [[1.234, 1e-9], [pytest.approx(0.3), 1234]]
    assert table.y.tolist() == ["a, b", "1"]
    path = save(tmp_path / "pages.xlsx", [["text", "label"], ['"Hi",\nyou', "007"], ["=1", "b"]])
    assert [(p.body, p.label) for p in read_pages(path)] == [(b'"Hi",\nyou', "007"), (b"=1", "b")]
    assert sum(len(list(part())) for part in split_source(path, 2)) == 2


def test_text_is_written_as_text(tmp_path):
    texts = ["=1+1", "{=A1}", "https://a.test/", "007", "<r><f>1</f></r>"]
    sheet = openpyxl.load_workbook(save(tmp_path / "a.xlsx", [texts, [0.5, None, 3]])).active
    assert [(cell.value.strip(), cell.data_type) for cell in sheet[1]] == [(t, "s") for t in texts]
    assert [cell.value for cell in sheet[2]][:3] == [0.5, None, 3]
    with pytest.warns(UserWarning, match="Cut 1 cell"):
        save(tmp_path / "a.xlsx", [["x" * 40_000]])


def test_a_written_workbook_is_replaced_only_until_it_is_saved_again(tmp_path):
    check_writable(path := save(tmp_path / "a.xlsx", [["url"]]))
    openpyxl.load_workbook(path).save(path)
    with pytest.raises(InputError, match="would be lost"):
        check_writable(path)
    with pytest.raises(InputError, match=r"name an \.xlsx"):
        check_writable(tmp_path / "a.ods")


def test_the_contents_decide_the_format(tmp_path):
    with open(text := tmp_path / "text.xls", "w") as file:
        csv.writer(file).writerows([["url"], ["a.test"]])
    renamed = save(tmp_path / "a.xlsx", [["url"], ["a.test"]]).rename(tmp_path / "a.xls")
    for path in (text, renamed):
        assert [row.cells for row in read_sheet(path, ["url"])] == [{"url": "a.test"}]


def test_a_formula_with_no_value_is_not_passed_over_in_silence(tmp_path):
    book = openpyxl.Workbook()
    for row in (["url", "label"], ["a.test", "=A2"]):
        book.active.append(row)
    book.save(path := tmp_path / "a.xlsx")
    with pytest.warns(UserWarning, match="1 formula with no saved value"):
        list(read_sheet(path, ["url"]))


@pytest.mark.parametrize("far", ["XFD1048576", "CA1000000", "Y1000000"])
def test_a_workbook_that_spans_too_much_is_refused(tmp_path, far):
    with xlsxwriter.Workbook(path := tmp_path / "a.xlsx") as book:
        (sheet := book.add_worksheet()).write("A1", "url")
        sheet.write(far, "x")
    with pytest.raises(InputError, match="is the limit"):
        read_tabs(path)


def test_a_stated_size_is_not_believed(tmp_path):
    path = save(tmp_path / "a.xlsx", [["url"], ["a.test"]])
    rewrite(path, "xl/worksheets/sheet1.xml", lambda xml: xml.replace(b"A1:A2", b"A1:XFD1048576"))
    assert read_tabs(path)[0].rows == [["url"], ["a.test"]]


def test_a_zip_bomb_is_refused(tmp_path):
    path = save(tmp_path / "a.xlsx", [["url"]])
    with (
        zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open("xl/sharedStrings.xml", "w") as part,
    ):
        for _ in range(65):
            part.write(bytes(2**24))
    with pytest.raises(InputError, match="unpacks to over 1 GiB"):
        read_tabs(path)


@pytest.mark.parametrize("as_table", [False, True])
def test_an_edit_keeps_all_else_and_widens_the_filter(tmp_path, as_table):
    with xlsxwriter.Workbook(path := tmp_path / "a.xlsx") as book:
        sheet, bold = book.add_worksheet("List"), book.add_format({"bold": True})
        if as_table:
            sheet.add_table("A1:B4", {"columns": [{"header": "url"}, {"header": "n"}]})
        else:
            sheet.autofilter("A1:B4")
        sheet.write_row("A1", ["url", "n"], bold)
        sheet.write_formula("B2", "=1+1", bold, 2)
        sheet.write("A4", "b.test")
        sheet.set_column("B:XFD", 5, options={"hidden": True})
        sheet.data_validation("A2:A4", {"validate": "list", "source": ["a", "b"]})
        (chart := book.add_chart({"type": "bar"})).add_series({"values": "=List!$B$2:$B$4"})
        sheet.insert_chart("H2", chart)
    cells = {0: {2: "new", 3: "p"}, 1: {1: "x", 2: "=A1 <&\x01_x0041_"}, 2: {3: 0.5}, 5: {0: "end"}}
    with open(edited := tmp_path / "b.xlsx", "wb") as file:
        edit_workbook(path, "List", Edits(cells, 0, range(2, 4)), file)

    assert read_tabs(edited)[0].rows == [
        ["url", "n", "new", "p"], ["", 2, cells[1][2], ""], ["", "", "", 0.5],
        ["b.test", "", "", ""], [""] * 4, ["end", "", "", ""],
    ]  # fmt: skip
    sheet = openpyxl.load_workbook(edited).active
    assert (sheet["B2"].value, sheet["C2"].data_type, sheet["C1"].font.b) == ("=1+1", "s", True)
    assert (sheet.tables["Table1"] if as_table else sheet.auto_filter).ref == "A1:D4"
    assert [sheet.column_dimensions[name].hidden for name in "BCE"] == [True, False, True]
    assert sheet.data_validations.count == 1
    with zipfile.ZipFile(path) as old, zipfile.ZipFile(edited) as new:
        changed = {name for name in old.namelist() if old.read(name) != new.read(name)}
    ranges = "xl/tables/table1.xml" if as_table else "xl/workbook.xml"
    assert changed == {"xl/worksheets/sheet1.xml", ranges}


def test_commands_write_and_read_workbooks(tmp_path, webclf):
    rows = [[f"https://s{n}.test/", f"{word} and {word}s", word] for n, word in enumerate("ab" * 3)]
    save(tmp_path / "pages.xlsx", [["url", "text", "label"], *rows])
    webclf("import", "pages.xlsx", "--db", "a.db", cwd=tmp_path)
    webclf("label", "--db", "a.db", "--sample", 2, "-o", "sheet.xlsx", cwd=tmp_path)
    book = openpyxl.load_workbook(tmp_path / "sheet.xlsx")
    book.active["C2"] = 7
    book.save(tmp_path / "sheet.xlsx")
    webclf("label", "--db", "a.db", "--read", "sheet.xlsx", cwd=tmp_path)
    labels = {page.url: page.label for page in read_pages(tmp_path / "a.db")}
    assert labels[book.active["B2"].value] == "7"
