"""How rows are told apart: keys of every kind and order, and tables with none."""

import random
import uuid

import pytest

from support.engines import (
    FAMILIES,
    MYSQLS,
    every_role,
    every_source,
    every_target,
    pairs,
    sources,
    targets,
)

BOTH = {"write": ["mirror", "history"]}


@every_role
def test_keys_that_a_loose_collation_would_merge_stay_apart(tidemark, source, target):
    keys = ["sku", "SKU", "sku ", "skü", "", " ", "🚀", "🌊"]
    source.execute(f"CREATE TABLE items (k {source.exact_text_type} NOT NULL PRIMARY KEY, v INT)")
    source.insert("items", [(key, 0) for key in keys])
    job = tidemark.job(source, target, {"items": BOTH})
    assert tidemark.sync(job).counts == (8, 0, 0)

    source.execute("UPDATE items SET v = 1 WHERE k = 'SKU'", "DELETE FROM items WHERE k = 'sku '")
    assert tidemark.sync(job).counts == (0, 1, 1)

    tidemark.assert_settled(job)
    assert target.table("items") == source.table("items")
    assert target.count("items_history") == 9


@every_role
def test_change_of_letter_case_in_a_key_is_a_delete_and_an_insert(tidemark, source, target):
    source.execute("CREATE TABLE items (k VARCHAR(9) NOT NULL PRIMARY KEY, v INT)")
    source.insert("items", [("sku", 1)])
    job = tidemark.job(source, target, {"items": BOTH | {"history": {"grain": "day"}}})
    tidemark.sync(job, date="2025-06-01")

    source.execute("UPDATE items SET k = 'SKU'")

    assert tidemark.sync(job, date="2025-06-02").counts == (1, 0, 1)
    assert target.table("items") == [("SKU", 1)]
    assert target.table("items_history") == [
        ("SKU", 1, "2025-06-02", "9999-12-31"),
        ("sku", 1, "2025-06-01", "2025-06-02"),
    ]


@every_role
def test_parts_of_a_key_or_a_row_never_run_together(tidemark, source, target):
    source.execute("""
        CREATE TABLE items (a VARCHAR(9) NOT NULL, b VARCHAR(9) NOT NULL,
            x VARCHAR(9), y VARCHAR(9), PRIMARY KEY (a, b))""")
    source.insert("items", [("ab", "c", "pq", "r"), ("a", "bc", "", None), ("", "abc", "p", "q")])
    job = tidemark.job(source, target)
    assert tidemark.sync(job).counts == (3, 0, 0)

    source.replace("items", [("ab", "c", "p", "qr"), ("a", "bc", None, ""), ("", "abc", "q", "p")])

    assert tidemark.sync(job).counts == (0, 3, 0)
    assert target.table("items") == source.table("items")


@every_role
def test_keys_may_come_in_a_new_random_order_each_run(tidemark, source, target):
    chance = random.Random(1)
    rows = [(str(uuid.UUID(int=chance.getrandbits(128))), n % 7, n) for n in range(3000)]
    source.execute("CREATE TABLE items (k VARCHAR(36) NOT NULL, part INT NOT NULL, v INT)")
    source.insert("items", rows[:2500])
    job = tidemark.job(source, target, {"items": BOTH | {"key": ["part", "k"]}})
    tidemark.sync(job)

    rows = [(k, part, -v if 1000 <= v < 1200 else v) for k, part, v in rows[300:]]
    chance.shuffle(rows)
    source.replace("items", rows)

    assert tidemark.sync(job).counts == (500, 200, 300)
    tidemark.assert_settled(job)
    assert target.table("items") == sorted(rows)
    assert target.primary_key("items") == ["part", "k"]


@sources("postgres")
@every_target
def test_sources_sort_order_infers_no_deletes(tidemark, source, target):
    source.execute('CREATE TABLE items (k text COLLATE "en-US-x-icu" PRIMARY KEY)')
    source.insert("items", [("a1",), ("B1",), ("c-1",), ("D1",)])
    job = tidemark.job(source, target, {"items": BOTH})
    tidemark.sync(job)
    tidemark.assert_settled(job)

    source.execute("DELETE FROM items WHERE k = 'B1'")
    assert tidemark.sync(job).counts == (0, 0, 1)
    assert target.table("items") == [("D1",), ("a1",), ("c-1",)]


# Two neighbouring values of each type.
KEY_TYPES = {
    "postgres": {
        "bigint": ("9223372036854775807", "9223372036854775806"),
        "numeric(30,2)": ("1234567890123456789012.01", "1234567890123456789012.02"),
        "uuid": (
            "'123e4567-e89b-12d3-a456-426614174000'",
            "'123e4567-e89b-12d3-a456-426614174001'",
        ),
        "bytea": (r"'\x00'", r"'\x0000'"),
        "date": ("'1969-12-31'", "'1970-01-01'"),
        "timestamptz": ("'2025-10-26 00:30:00+00'", "'2025-10-26 00:30:00.000001+00'"),
        "boolean": ("false", "true"),
        "char(4)": ("'a'", "'A'"),
        "inet": ("'192.0.2.1'", "'192.0.2.1/24'"),
    },
    "mariadb": {
        "BIGINT UNSIGNED": ("18446744073709551615", "18446744073709551614"),
        "BINARY(2)": ("X'FF00'", "X'FF20'"),
        "DATETIME(6)": ("'2025-03-30 02:15:00'", "'2025-03-30 02:15:00.000001'"),
        "TIME": ("'-01:00:00'", "'01:00:00'"),
        "ENUM('9','1')": ("'9'", "'1'"),
        "BIT(12)": ("2050", "520"),
        "FLOAT": ("1.2345678", "1.2345679"),
    },
}


@sources(*KEY_TYPES)
@every_target
def test_update_and_delete_find_their_row_by_a_key_of_any_type(tidemark, source, target):
    tables = {f"t{number}": kind for number, kind in enumerate(KEY_TYPES[source.engine].items())}
    for table, (declaration, (first, second)) in tables.items():
        source.execute(
            f"CREATE TABLE {table} (k {declaration} PRIMARY KEY, v INT)",
            f"INSERT INTO {table} VALUES ({first}, 1), ({second}, 2)",
        )
    job = tidemark.job(source, target, {"*": BOTH})
    tidemark.sync(job)

    for table in tables:
        source.execute(f"DELETE FROM {table} WHERE v = 1", f"UPDATE {table} SET v = 3")
    assert tidemark.sync(job).counts_by_table == dict.fromkeys(tables, (0, 1, 1))

    tidemark.assert_settled(job)
    for table in tables:
        assert target.table(table, "v") == [(3,)], tables[table]
        current = f"SELECT v FROM {table}_history WHERE valid_to > '9999-01-01'"
        assert target.rows(current) == [(3,)], tables[table]


@every_source
def test_unique_key_with_no_nulls_stands_in_for_a_primary_key(tidemark, source, target):
    source.execute("CREATE TABLE items (maybe INT UNIQUE, code INT NOT NULL UNIQUE, v INT)")
    source.insert("items", [(None, 1, 10), (None, 2, 20)])
    job = tidemark.job(source, target)
    tidemark.sync(job)

    source.execute("UPDATE items SET v = 11 WHERE code = 1")

    assert tidemark.sync(job).counts == (0, 1, 0)
    assert target.primary_key("items") == ["code"]


@sources("sqlite", "postgres")
def test_partial_unique_index_is_no_key(tidemark, source, target):
    source.execute(
        "CREATE TABLE items (code INT NOT NULL, live INT NOT NULL)",
        "CREATE UNIQUE INDEX one_live ON items (code) WHERE live = 1",
    )
    source.insert("items", [(1, 0), (1, 0), (1, 1)])
    tidemark.sync(source.url, target.url)
    assert target.table("items") == [(1, 0), (1, 0), (1, 1)]


@every_role
def test_rows_may_swap_the_values_of_a_unique_column(tidemark, source, target):
    source.execute("CREATE TABLE items (id INT PRIMARY KEY, code INT NOT NULL UNIQUE)")
    source.insert("items", [(1, 10), (2, 20)])
    tidemark.sync(source.url, target.url)

    source.replace("items", [(1, 20), (2, 10)])

    assert tidemark.sync(source.url, target.url).counts == (0, 2, 0)
    assert target.table("items") == [(1, 20), (2, 10)]


@pairs(*((engine, engine) for engine in MYSQLS))
def test_zero_in_an_auto_increment_key_stays_zero(tidemark, source, target):
    source.execute("CREATE TABLE items (id INT AUTO_INCREMENT PRIMARY KEY, v INT)")
    source.insert("items", [(0, 1), (5, 2)])
    tidemark.sync(source.url, target.url)
    assert target.table("items") == [(0, 1), (5, 2)]


@every_role
def test_table_with_no_key_is_a_multiset(tidemark, source, target):
    source.execute("CREATE TABLE items (v INT, note VARCHAR(9))")
    source.insert("items", [(7, "a")] * 3 + [(None, None)] * 2)
    job = tidemark.job(source, target)
    assert tidemark.sync(job).counts == (5, 0, 0)

    rows = [(None, None)] * 3 + [(7, "a")] * 2 + [(8, "a")]
    source.replace("items", rows)

    assert tidemark.sync(job).counts == (2, 0, 1)
    tidemark.assert_settled(job)
    assert target.table("items") == rows


def test_history_of_a_table_with_no_key_asks_for_one(tidemark, source, target):
    source.execute("CREATE TABLE items (id INT, v INT)", "INSERT INTO items VALUES (1, 10)")
    arguments = (source.url, target.url, "--write", "history")
    tidemark.sync(*arguments, status=(1, 2)).assert_names("items", "key:")
    assert target.tables() == []

    assert tidemark.sync(*arguments, "--key", "id").counts == (1, 0, 0)


@every_target
@pytest.mark.parametrize("write", ["mirror", "history"])
def test_duplicate_key_stops_a_first_load_and_is_named(tidemark, source, target, write):
    source.execute("CREATE TABLE items (id INT, v INT)")
    source.insert("items", [(70707, 1), (1, 1), (70707, 2)])
    job = tidemark.job(source, target, {"items": {"key": ["id"], "write": write}})
    tidemark.sync(job, status=1).assert_names(70707)
    assert target.tables() == []

    source.execute("DELETE FROM items WHERE v = 2")
    tidemark.sync(job)
    [table] = target.tables()
    assert target.table(table, "id", "v") == [(1, 1), (70707, 1)]


@targets(*FAMILIES)
@pytest.mark.parametrize(
    "rows",
    [[(70707, 1), (70707, 1)], [(70707, 1), (70707, 2)], [(70707, 1), (80808, 1), (80808, 1)]],
    ids=["unchanged twice", "unchanged and changed", "new twice"],
)
def test_duplicate_key_in_a_later_run_changes_nothing(tidemark, source, target, rows):
    source.execute("CREATE TABLE items (id INT, v INT)", "INSERT INTO items VALUES (70707, 1)")
    job = tidemark.job(source, target, {"items": BOTH | {"key": ["id"]}})
    tidemark.sync(job)

    source.replace("items", [(1, 1), *rows])

    tidemark.sync(job, status=1).assert_names(rows[-1][0])
    assert target.table("items") == target.table("items_history", "id", "v") == [(70707, 1)]


@every_target
def test_null_in_a_key_stops_the_table(tidemark, source, target):
    source.execute("CREATE TABLE items (code INTEGER, v INT)")
    source.insert("items", [(1, 10), (None, 20)])
    job = tidemark.job(source, target, {"items": {"key": ["code"]}})
    tidemark.sync(job, status=1).assert_names("code")
    assert target.tables() == []


def test_changed_key_stops_the_table(tidemark, source, target):
    source.create_items(2)
    tidemark.sync(tidemark.job(source, target))

    source.execute("INSERT INTO items VALUES (3, 30)")
    job = tidemark.job(source, target, {"items": {"key": ["v"]}})

    tidemark.sync(job, status=1).assert_names("items", "key")
    assert target.count("items") == 2
