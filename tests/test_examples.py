"""The jobs under examples/, on real servers."""

import pytest

from support.engines import every_role
from support.runner import ROOT

ZIPPER = ROOT / "examples" / "zipper"
ACCOUNT_HS = [
    ("A", 4439, "2016-11-01", "2016-11-02"),
    ("A", 8234, "2016-11-02", "2999-12-31"),
    ("B", 1287, "2016-11-01", "2999-12-31"),
    ("C", 8888, "2016-11-01", "2016-11-03"),
]


@pytest.fixture
def ends(source, target):
    return {"SOURCE_URL": source.url, "TARGET_URL": target.url}


@every_role
def test_zipper_from_daily_snapshots(tidemark, source, target, ends):
    source.execute_file(ZIPPER / "snapshots.sql")
    job = ZIPPER / "job.yaml"

    result = tidemark.sync(job, date="2016-11-01..2016-11-03", env=ends)

    assert result.all_counts == [(3, 0, 0), (0, 1, 0), (0, 0, 1)]
    assert target.column_names("account_hs") == ["acid", "balance", "begindt", "enddt"]
    assert target.table("account_hs") == ACCOUNT_HS

    def show(*options):
        result = tidemark.run("show", job, "account", *options, "--format", "csv", env=ends)
        return result.stdout.splitlines()

    assert show("--as-of", "2016-11-02") == ["acid,balance", "A,8234", "B,1287", "C,8888"]
    assert show() == ["acid,balance", "A,8234", "B,1287"]


@every_role
def test_zipper_survives_a_day_run_twice_or_out_of_order(tidemark, source, target, ends):
    source.execute_file(ZIPPER / "snapshots.sql")
    for day in "112233":
        tidemark.sync(ZIPPER / "job.yaml", date=f"2016-11-0{day}", env=ends)
    tidemark.sync(ZIPPER / "job.yaml", date="2016-11-02", env=ends, status=1)
    assert target.table("account_hs") == ACCOUNT_HS


@every_role
@pytest.mark.parametrize("date", ["2016-11-02..2016-11-03", None], ids=["range", "pending"])
def test_zipper_adopted_after_its_first_day(tidemark, source, target, ends, date):
    source.execute_file(ZIPPER / "snapshots.sql")
    target.execute_file(ZIPPER / "existing.sql")
    tidemark.sync(ZIPPER / "job.yaml", "--adopt", date=date, env=ends)
    assert target.table("account_hs") == ACCOUNT_HS


@every_role
def test_zipper_from_each_days_changes(tidemark, source, target, ends):
    source.execute_file(ZIPPER / "changes.sql")
    tidemark.sync(ZIPPER / "changes-only.yaml", env=ends)
    assert target.table("account_hs") == ACCOUNT_HS


def test_demo_can_be_run_again_and_again(tidemark):
    for _ in range(2):
        output = tidemark.spawn([ROOT / "scripts" / "demo", "demo"]).finish().stdout
        life, versions, as_of = output.split("\n$ ")[-3:]
        assert all(status in life for status in ("placed", "paid", "shipped"))
        assert versions.count("Kettle") == 3
        assert "2900" in as_of
        assert "Tray" not in as_of
