-- Three daily snapshots. A's balance changes on the second day, and C is gone on the third.
CREATE TABLE account_20161101 (acid VARCHAR(10), balance INT, curdt DATE);
INSERT INTO account_20161101 VALUES
    ('A', 4439, '2016-11-01'), ('B', 1287, '2016-11-01'), ('C', 8888, '2016-11-01');

CREATE TABLE account_20161102 (acid VARCHAR(10), balance INT, curdt DATE);
INSERT INTO account_20161102 VALUES
    ('A', 8234, '2016-11-02'), ('B', 1287, '2016-11-02'), ('C', 8888, '2016-11-02');

CREATE TABLE account_20161103 (acid VARCHAR(10), balance INT, curdt DATE);
INSERT INTO account_20161103 VALUES
    ('A', 8234, '2016-11-03'), ('B', 1287, '2016-11-03');
