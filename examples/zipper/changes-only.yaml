# The same zipper table, when each day's table holds only that day's changes.
source: ${SOURCE_URL}
target: ${TARGET_URL}
tables:
  account:
    from: account_changes_{date:%Y%m%d}
    key: [acid]
    deletes: {flag: closed, value: 1}  # an account that is merely absent has not changed
    columns: {curdt: drop, closed: drop}
    write: history
    history: {table: account_hs, grain: day, from: begindt, to: enddt, open: 2999-12-31}
