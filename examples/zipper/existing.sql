-- For the target: a zipper table that hand-written SQL has kept up to 2016-11-01.
CREATE TABLE account_hs (acid VARCHAR(10), balance INT, begindt DATE, enddt DATE);
INSERT INTO account_hs VALUES
    ('A', 4439, '2016-11-01', '2999-12-31'),
    ('B', 1287, '2016-11-01', '2999-12-31'),
    ('C', 8888, '2016-11-01', '2999-12-31');
