"""What only MySQL and MariaDB have."""

import pytest

from support.engines import MYSQLS, pairs, sources, targets

BOTH = {"write": ["mirror", "history"]}
same_server = pairs(*((engine, engine) for engine in MYSQLS))


@sources(*MYSQLS)
def test_myisam_and_partitioned_tables_are_read(tidemark, source, target):
    source.execute(
        "CREATE TABLE plain (id INT PRIMARY KEY) ENGINE = MyISAM",
        "CREATE TABLE parted (id INT PRIMARY KEY) PARTITION BY HASH (id) PARTITIONS 3",
    )
    source.fill("plain", 9, "n")
    source.fill("parted", 9, "n")
    result = tidemark.sync(source.url, target.url)
    assert result.counts_by_table == {"plain": (9, 0, 0), "parted": (9, 0, 0)}


@same_server
def test_generated_invisible_and_self_updating_columns_give_plain_values(tidemark, source, target):
    source.execute(
        """CREATE TABLE items (id INT PRIMARY KEY, v INT, twice INT AS (v * 2) VIRTUAL,
            hidden INT INVISIBLE, changed TIMESTAMP NOT NULL DEFAULT now() ON UPDATE now())""",
        "INSERT INTO items (id, v, hidden, changed) VALUES (1, 10, 7, '2025-06-01')",
    )
    job = tidemark.job(source, target, {"items": BOTH})
    tidemark.sync(job)
    source.execute("UPDATE items SET v = 11, changed = changed")
    tidemark.sync(job)

    columns = ("v", "twice", "hidden", "changed")
    old, new = (10, 20, 7, "2025-06-01 00:00:00"), (11, 22, 7, "2025-06-01 00:00:00")
    assert target.table("items", *columns) == [new]
    assert target.table("items_history", *columns) == [old, new]


@targets(*MYSQLS)
def test_target_that_defaults_to_latin1_still_holds_any_text(tidemark, source, target):
    target.execute(f"ALTER DATABASE {target.name} CHARACTER SET latin1")
    source.execute("CREATE TABLE items (k VARCHAR(9) NOT NULL PRIMARY KEY, v TEXT)")
    source.insert("items", [("北京", "🚀")])
    tidemark.sync(source.url, target.url)
    source.insert("items", [("上海", "🌊")])
    tidemark.sync(source.url, target.url)
    assert target.table("items") == source.table("items")


@same_server
@pytest.mark.parametrize(
    "mode", ["", "ANSI,NO_BACKSLASH_ESCAPES,PAD_CHAR_TO_FULL_LENGTH,TRADITIONAL"]
)
def test_servers_sql_mode_changes_no_value(tidemark, source, target, mode):
    source.execute("CREATE TABLE items (k VARCHAR(9) PRIMARY KEY, c CHAR(4), d DATE, v INT)")
    source.insert("items", [("a\\'\t", "x", "0000-00-00", 1)])
    job = tidemark.job(source, target, {"items": BOTH})
    source.execute(f"SET GLOBAL sql_mode = '{mode}'")
    try:
        tidemark.sync(job)
        source.execute("UPDATE items SET v = 2")
        assert tidemark.sync(job).counts == (0, 1, 0)
        tidemark.assert_settled(job)
    finally:
        source.execute("SET GLOBAL sql_mode = DEFAULT")
    assert target.table("items") == [("a\\'\t", "x", "0000-00-00", 2)]


@same_server
def test_invalid_enum_value_is_kept_or_refused_but_never_replaced(tidemark, source, target):
    source.execute(
        "CREATE TABLE items (id INT PRIMARY KEY, reading ENUM('a', 'b'))",
        "INSERT IGNORE INTO items VALUES (70707, 'neither')",
    )
    result = tidemark.sync(source.url, target.url, status=(0, 1))
    if result.status == 0:
        assert target.table("items") == [(70707, "")]
    else:
        result.assert_names("reading")


@targets(*MYSQLS)
def test_many_long_text_columns_fit_in_a_mysql_row(tidemark, source, target):
    columns = ", ".join(f"c{number} VARCHAR(4000)" for number in range(10))
    source.execute(f"CREATE TABLE items (id INT PRIMARY KEY, {columns})")
    source.insert("items", [(1, *["潮" * 4000] * 10)])
    tidemark.sync(source.url, target.url)
    assert target.table("items") == source.table("items")


@sources(*MYSQLS)
def test_character_that_unicode_lacks_does_not_become_a_question_mark(tidemark, source, target):
    source.execute("CREATE TABLE items (id INT PRIMARY KEY, v VARCHAR(8) CHARACTER SET gbk)")
    source.execute("INSERT INTO items VALUES (1, _gbk X'B1B13F'), (2, NULL), (3, _gbk X'AAA1')")
    tidemark.sync(source.url, target.url, status=1).assert_names("id=3")
    source.execute("DELETE FROM items WHERE id = 3")
    tidemark.sync(source.url, target.url)
    assert target.table("items") == [(1, "北?"), (2, None)]
