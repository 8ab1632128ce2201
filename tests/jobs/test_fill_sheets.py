import openpyxl
import pytest
import xlsxwriter

from webclf.errors import InputError
from webclf.jobs.fill.addresses import address_in
from webclf.jobs.fill.columns import AmbiguousSheet, read_table


def table_of(tmp_path, text, encoding="utf-8", **options):
    (path := tmp_path / "in.csv").write_bytes(text.encode(encoding))
    return read_table(path, **options)


def with_a_column(table, output):
    column = table.add_column("new")
    for row in table.rows():
        table.set(row, column, 0.5 if row % 2 else "=x")
    with open(output, "wb") as file:
        table.grid.write(table.all_edits(), output, file)
    return output


@pytest.mark.parametrize(
    ("cell", "address"),
    [
        ("WWW.Acme.test.", "WWW.Acme.test"),
        ("acme.test (closed)", "acme.test"),
        ("a.test,b.test", "a.test"),
        ("https://a.test/x,1;https://b.test/", "https://a.test/x,1"),
        ("\u200bmüller.test/über", "müller.test/über"),
        *((cell, "") for cell in ("no website", "n.a.", "3.5", "0", "01.02.2024", "Acme Inc.")),
        *((cell, "") for cell in ("ann@acme.test", "mailto:a@b.test", "ftp://a.test", "http://")),
    ],
)
def test_an_address_is_told_from_other_text(cell, address):
    assert address_in(cell) == address


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("Name,Kontakt,Netz", "Firm {0},info@f{0}.test,f{0}.test"),
        ("Name,URL,Netz", "Firm {0},https://www.linkedin.com/company/f{0},f{0}.test"),
        ("Name,Profil,Netz", "Firm {0},https://social.example/f{0},f{0}.test"),
        ("Name,Address,Netz", "Firm {0},{0} Main St.,https://f{0}.test/"),
        ("Parent,Source,Website (main)", "p{0}.test,https://list.test/{0},f{0}.test"),
        ("Firms\nfrom,,list.test\n\nName,Size,Website", "Firm {0},{0}.5,f{0}.test"),
    ],
)
def test_the_addresses_are_found(tmp_path, header, row):
    table = table_of(tmp_path, "\n".join([header, *map(row.format, range(12))]))
    assert "f1.test" in table.address(table.rows()[1])
    assert (table.url, len(table.rows())) == (2, 12)


def test_an_ambiguous_column_is_asked_for(tmp_path):
    rows = "".join(f"a{n}.test,b{n}.test,{'xy'[n % 2]},{'pq'[n % 2]}\n" for n in range(6))
    text = f"Old,New,Size,Region\n{rows}c.test,d.test,,\n"
    with pytest.raises(AmbiguousSheet, match=r"'Old', 'New'. Name it with --url-column"):
        table_of(tmp_path, text)
    with pytest.raises(AmbiguousSheet, match=r"'Size', 'Region'. Name it with --label-column"):
        table_of(tmp_path, text, url_column="new")
    assert table_of(tmp_path, text.replace("Size", "Sector"), url_column="B").label == 2
    assert table_of(tmp_path, text, url_column="B", needs_labels=False).label is None
    with pytest.raises(InputError, match=r"no column named 'Kind'. Its columns are 'Old', "):
        table_of(tmp_path, text, url_column="B", label_column="Kind")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    ("before", "after"),
    [
        (
            'Firms, 2024\r\n\r\n"N";url\r\n 007 ;"a.test"\r\n;\r\n"x\ny"\r\n=1;b.test',
            'Firms, 2024\r\n\r\n"N";url;new\r\n 007 ;"a.test";0,5\r\n;\r\n"x\ny";;0,5\r\n'
            "=1;b.test;'=x\r\n",
        ),
        ("url,n\na.test,A, Inc\n", "url,n,new\na.test,A,0.5, Inc\n"),
        ("Homepage\na.test\nb.test/x;y\n", "Homepage,new\na.test,0.5\nb.test/x;y,'=x\n"),
        ("a.test\tshop\nb.test\n", "url\tlabel\tnew\na.test\tshop\t0.5\nb.test\t\t'=x\n"),
        ("sep=|\nurl|n\na.test|1\n", "sep=|\nurl|n|new\na.test|1|'=x\n"),
    ],
)
def test_csv_comes_back_as_it_was_typed(tmp_path, before, after, encoding):
    output = with_a_column(table_of(tmp_path, before, encoding), tmp_path / "out.csv")
    assert output.read_bytes() == after.encode(encoding)


def test_csv_becomes_a_workbook_with_its_text_unchanged(tmp_path):
    table = table_of(tmp_path, "url,a,b,c\na.test,007,12,=A1\n")
    sheet = openpyxl.load_workbook(with_a_column(table, tmp_path / "out.xlsx")).active
    assert [cell.value for cell in sheet[2]] == ["a.test", "007", 12, "=A1", 0.5]
    assert sheet["D2"].data_type == "s"


def test_the_tab_is_found_or_asked_for(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "in.xlsx") as book:
        book.add_worksheet("Notes").write_column(0, 0, ["Source", "list.test"])
        for name in ("Old", "New"):
            (sheet := book.add_worksheet(name)).write_row(0, 0, ["Firm", "Web", name])
            for row in range(1, 20):
                sheet.write_url(row, 1, f"https://f{row}.test/", string="website")
    with pytest.raises(AmbiguousSheet, match=r"'Old', 'New'. Name it with --tab"):
        read_table(path)
    table = read_table(path, label_column="New")
    assert (table.grid.name, table.header, table.address(2)) == ("New", 0, "https://f2.test/")
    assert read_table(path, tab="old").grid.name == "Old"


def test_the_one_unfinished_column_has_the_labels_unless_the_sheet_is_an_output(tmp_path):
    rows = "".join(f"f{n}.test,{'xy'[n % 2] * (n < 6)},\n" for n in range(8))
    assert table_of(tmp_path, f"url,Branche,Nr\n{rows}").label == 1
    assert table_of(tmp_path, f"url,Notes,webclf_label\n{rows}").label is None


def test_labels_may_look_like_addresses(tmp_path):
    table = table_of(tmp_path, "Topic,Website\nsci.med,a.test\nrec.autos,b.test\n,c.test\n")
    assert (table.label, table.url) == (0, 1)
