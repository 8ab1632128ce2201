import json

import pytest

from webclf.errors import InputError
from webclf.sources.tables import Columns, is_table, read_table

X = [[1.5, -1234.5], [2.0, 0.25]]


@pytest.fixture
def read(tmp_path):
    def read(text, *arguments, name="table.csv", **options):
        (path := tmp_path / name).write_bytes(text.encode())
        assert is_table(path)
        return read_table(path, *arguments, **options)

    return read


@pytest.mark.parametrize(
    "text",
    [
        "a,b,kind\n1.5,-1234.5,007\n2,0.25,None\n",
        "\ufeffSales 2024;;\r\n;;\r\nA;B;Kind \r\n1,5;-1.234,5;007\r\n;;\r\n2;0,25;None\r\n",
        'a, b, kind,\n1.5, "-1,234.5", 007,\n2, 2.5e-1, None,\n',
        "a\tb\tkind\n1,5\t\u22121\u00a0234,5\t007\n２\t,25\tNone\n",
    ],
)
def test_a_table_reads_the_same_in_any_locale(read, text):
    table = read(text, "kind")
    assert (table.X.tolist(), table.y.tolist()) == (X, ["007", "None"])


def test_targets(read):
    assert read("a,label\n1,+1\n2,1.0\n3,10\n4,1.10\n").y.tolist() == ["1", "1", "10", "1.10"]
    assert read("1.5,7,2\n3,8,4\n", "2", regress=True).y.tolist() == [7, 8]
    assert read("400,410,kind\n1,2,x\n", "kind").columns.names == ["400", "410"]


def test_row_numbers_and_text_columns_are_left_out(read):
    with pytest.warns(UserWarning, match="left out column") as warned:
        table = read(",day,a,b,y\n0,2024-01-05,1.5,-1234.5,1\n1,2024-01-06,2,0.25,0\n")
    assert table.X.tolist() == X
    assert len(warned) == 2


def test_a_models_columns_are_found_by_name(read):
    columns = read("a,b,y\n1,2,x\n").columns
    columns = Columns(**json.loads(json.dumps(columns._asdict())))
    table = read("B,other,a\n-1234.5,9,1.5\n0.25,9,2\n", columns=columns)
    assert (table.X.tolist(), table.y) == (X, None)
    with pytest.raises(InputError, match="lacks the model's column 'b'"):
        read("a,c\n1,2\n", columns=columns)
    assert read("a\n5\n", columns=read("a,y\n1,x\n").columns).X.tolist() == [[5]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b\n1,2\n", "needs --target COLUMN. Its columns are a, b"),
        ("a,y\n1,x\n,x\n", "line 3: column 'a' is empty"),
        ("a,y\n1,x\n2,\n", "line 3: column 'y' is empty"),
        ("a,y\n1,x\nnan,x\n", "line 3: column 'a' holds 'nan'"),
        ("a,b,y\n1,$5,x\n2,$6,x\n", r"line 2: column 'b' holds '\$5'"),
        ("a,label\nkg,\n1,x\n", "line 2: column 'a' holds 'kg'"),
        ("a;y\n1.234;x\n", "line 2: '1.234' may hold decimals or thousands"),
        ("a,y\n1,5,x\n", "line 2: 3 cells where 2"),
        ("y,a,b\n1,2,3\nTotal,2,3\n", "line 3: this is a row of totals"),
        ("a,label\n", "no rows"),
    ],
)
def test_a_doubtful_table_gets_its_cause(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


@pytest.mark.parametrize(
    ("test", "rows"),
    [("1 2:5\n", [[0, 5, 0]]), ("1 0:9 1:4 3:6\n-1 7:9\n", [[4, 0, 6], [0, 0, 0]])],
)
@pytest.mark.filterwarnings("ignore:.*left out 2 values")
def test_svmlight_files_with_other_index_ranges_share_columns(read, test, rows):
    train = read("\ufeff+1 1:1 3:2\r\n-1\r\n", name="train")
    assert (train.X.toarray().tolist(), train.y.tolist()) == ([[1, 0, 2], [0, 0, 0]], ["1", "-1"])
    assert read(test, name="test", columns=train.columns).X.toarray().tolist() == rows


def test_svmlight_may_count_from_zero(read):
    train = read("1 0:1 1:2\n", name="train")
    assert read("1 1:5\n", name="test", columns=train.columns).X.toarray().tolist() == [[0, 5]]


@pytest.mark.parametrize(
    ("second_line", "message"),
    [("1 2:x", "line 2"), ("1 3:1 2:1", "line 2"), ("1 2:inf", "row 2"), ("1 99999999:1", "limit")],
)
def test_a_bad_svmlight_line_is_named(read, second_line, message):
    with pytest.raises(InputError, match=message):
        read(f"1 1:1\n{second_line}\n", name="train")
