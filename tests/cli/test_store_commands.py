import pytest

from webclf.store.database import Store


@pytest.mark.parametrize("name", ["seeds.csv", "seeds.csv.gz", "seeds.xlsm"])
def test_a_missing_sheet_of_seeds_is_not_taken_for_a_domain(cli, tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("webclf.jobs.steering.job.crawl", None)
    with pytest.raises(FileNotFoundError):
        cli("crawl", name, "--db", "pages.db")


def test_importing_many_files_opens_the_store_once(cli, tmp_path, monkeypatch):
    paths = [tmp_path / f"{number}.html" for number in range(20)]
    for path in paths:
        path.write_text(f"<p>This is page {path.stem}.")
    opened, open_store = [], Store.open
    monkeypatch.setattr(Store, "open", lambda *a, **k: opened.append(a) or open_store(*a, **k))
    cli("import", *paths, "--db", tmp_path / "pages.db")
    assert len(opened) == 1
    with open_store(tmp_path / "pages.db") as store:
        assert store.count_pages() == 20


def test_with_no_suspects_there_is_nothing_to_fill_in(cli, tmp_path, make_pages):
    with Store.open(tmp_path / "pages.db", create=True) as store:
        store.add_pages(make_pages())
    done = cli("label", "--db", tmp_path / "pages.db", "--suspects", 5, "-o", tmp_path / "s.csv")
    assert "No label looks wrong" in done.err and "Fill in" not in done.err
