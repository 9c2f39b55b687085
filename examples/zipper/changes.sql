-- The days of snapshots.sql, each with only its changes.
CREATE TABLE account_changes_20161101 (acid VARCHAR(10), balance INT, curdt DATE, closed INT);
INSERT INTO account_changes_20161101 VALUES
    ('A', 4439, '2016-11-01', 0), ('B', 1287, '2016-11-01', 0), ('C', 8888, '2016-11-01', 0);

CREATE TABLE account_changes_20161102 (acid VARCHAR(10), balance INT, curdt DATE, closed INT);
INSERT INTO account_changes_20161102 VALUES ('A', 8234, '2016-11-02', 0);

CREATE TABLE account_changes_20161103 (acid VARCHAR(10), balance INT, curdt DATE, closed INT);
INSERT INTO account_changes_20161103 VALUES ('C', 8888, '2016-11-03', 1);
