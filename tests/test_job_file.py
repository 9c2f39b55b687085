"""Reading a job file, and what a wrong one is told."""

import re

import pytest

ENDS = "source: sqlite:shop.db\ntarget: sqlite:warehouse.db\n"
ITEMS = ENDS + "tables:\n  items:\n"


@pytest.fixture
def refusal(tidemark):
    def refuse(text):
        (tidemark.folder / "job.yaml").write_text(text)
        result = tidemark.run("sync", "job.yaml", status=2)
        assert result.stdout == ""
        assert not (tidemark.folder / "warehouse.db").exists()
        return result

    return refuse


@pytest.mark.parametrize(
    ("text", "place", "nearest"),
    [
        (ENDS + "tabels:\n  items: {}\n", "3:1", "tables"),
        (ITEMS + "    wirte: mirror\n", "5:5", "write"),
        (ITEMS + "    history: {grian: day}\n", "5:15", "grain"),
        (ITEMS + "    columns:\n      v: {typ: text}\n", "6:11", "type"),
        (ITEMS + "    key: [id]\nread: {conections: 2}\n", "6:8", "connections"),
        (ITEMS + "    key: [id]\ndefaults:\n  max_delete: 10%\n", "7:3", "max_deletes"),
    ],
    ids=lambda value: value if "\n" not in value else "",
)
def test_unknown_key_gets_its_place_and_the_nearest_valid_key(refusal, text, place, nearest):
    refusal(text).assert_names(f"job.yaml:{place}:", nearest)


@pytest.mark.parametrize(
    ("setting", "named"),
    [
        ("write: mirorr", "mirror"),
        ("capture: guess", "compare"),
        ("deletes: sometimes", "ignore"),
        ("deletes: {value: 1}", "flag"),
        ("max_deletes: plenty", "max_deletes"),
        ("missing: shrug", "skip"),
        ("where: [a, b]", "where"),
        ("key: {a: b}", "key"),
        ("columns: {v: keep}", "drop"),
        ("columns: {v: {type: blorp}}", "blorp"),
        ("history: {grain: week}", "exact"),
        ("history: {open: 2999-13-01}", "2999-13-01"),
        ("history: {end: closed}", "inclusive"),
        ("mirror: {deletes: gentle}", "soft"),
        ("grain: day", "history"),
        ("timezone: UTC", "top"),
        ("columns: [id, v]", "select"),
        ("columns: {v: {type: decimal(18,2)}}", "quotes"),
        ("where: day < {date}", "'{date}'"),
        ("where: day < '{DATE}'", "{date}"),
        ("from: items_{date:yyyyMMdd}", "%Y%m%d"),
    ],
)
def test_wrong_table_setting_gets_its_line(refusal, setting, named):
    refusal(f"{ITEMS}    {setting}\n").assert_names("job.yaml:5:", named)


@pytest.mark.parametrize(
    ("setting", "named"),
    [
        ("timezone: Mars/Olympus", "Mars/Olympus"),
        ("date: tomorrow", "yesterday"),
        ("read: {connections: 0}", "connections"),
        ("name: ${NOT_SET}", "NOT_SET"),
    ],
)
def test_wrong_job_setting_gets_its_line(refusal, setting, named):
    refusal(f"{ENDS}{setting}\ntables: {{items: {{}}}}\n").assert_names("job.yaml:3:", named)


def test_repeated_key_gets_its_line(refusal):
    refusal(ITEMS + "    write: mirror\n    write: history\n").assert_names("job.yaml:6:")


def test_broken_yaml_gets_a_place(refusal):
    assert re.search(r"job\.yaml:\d+:\d+:", refusal(ITEMS + "    key: [id\n").stderr)


@pytest.mark.parametrize("text", ["", "- a list\n", "just words\n"])
def test_file_that_is_no_mapping_is_named(refusal, text):
    refusal(text).assert_names("job.yaml")


def test_absent_target_is_named(refusal):
    refusal("source: sqlite:shop.db\ntables: {items: {}}\n").assert_names("job.yaml", "target")


def test_unknown_scheme_gets_its_line(refusal):
    text = "source: gopher:shop\ntarget: sqlite:warehouse.db\ntables: {items: {}}\n"
    refusal(text).assert_names("job.yaml:1:", "gopher")


def test_from_and_query_exclude_each_other(refusal):
    refusal(ITEMS + "    from: a\n    query: SELECT 1\n").assert_names("job.yaml:", "query")


def test_absent_file_is_named(tidemark):
    tidemark.run("sync", "absent.yaml", status=2).assert_names("absent.yaml")


def test_two_tables_may_not_write_the_same_one(tidemark, source, target):
    source.create_items(1, "a")
    source.create_items(2, "b")
    tables = {"a": {"mirror": {"table": "shared"}}, "b": {"mirror": {"table": "shared"}}}
    tidemark.sync(tidemark.job(source, target, tables), status=(1, 2)).assert_names("shared")


def test_relative_paths_start_at_the_job_files_folder(tidemark, source):
    source.create_items(1)
    jobs = tidemark.folder / "jobs"
    jobs.mkdir()
    source.path.rename(jobs / "shop.db")
    (jobs / "nightly.yaml").write_text(ITEMS)  # a table needs no settings

    assert tidemark.sync("jobs/nightly.yaml").counts == (1, 0, 0)
    assert (jobs / "warehouse.db").exists()


def test_variables_are_taken_as_values_not_as_yaml(tidemark, source, target):
    source.execute("CREATE TABLE items (id INT PRIMARY KEY, v TEXT)")
    source.insert("items", [(1, 'a: "b" # ${c}'), (2, "other")])
    job = tidemark.job("${FROM}", target, {"items": {"where": "v = '${WANTED}'"}})
    tidemark.sync(job, env={"FROM": source.url, "WANTED": 'a: "b" # ${c}'})
    assert target.table("items", "id") == [(1,)]


@pytest.mark.parametrize(("keys", "name"), [({}, "nightly"), ({"name": "shop"}, "shop")])
def test_job_is_named_by_its_file_unless_it_has_a_name(tidemark, source, target, keys, name):
    source.create_items(1)
    tidemark.sync(tidemark.job(source, target, file="nightly.yaml", **keys))
    assert target.table("_tidemark_state", "table_name", "job") == [("items", name)]


@pytest.mark.parametrize(
    ("text", "named"),
    [
        (ITEMS + "    history: {grain: day}\n", "write"),
        (ENDS + "defaults: {history: {grain: day}}\n", "write"),
        (ITEMS + "    exclude: [v]\n", "drop"),
        (ENDS + "tables: []\n", "tables"),
        (ENDS + "tables:\n", "tables"),
        (ENDS + "---\ntables: {items: {}}\n", "---"),
    ],
    ids=lambda value: value if "\n" not in value else "",
)
def test_setting_that_would_do_nothing_is_refused(refusal, text, named):
    refusal(text).assert_names("job.yaml:", named)


def test_file_as_windows_saves_it(tidemark, source, target):
    source.create_items(1)
    text = f"\ufeff---\r\nsource: {source.url}\r\ntarget: {target.url}\r\ntables: [items]\r\n"
    (tidemark.folder / "job.yaml").write_bytes(text.encode())
    assert tidemark.sync("job.yaml").counts == (1, 0, 0)
