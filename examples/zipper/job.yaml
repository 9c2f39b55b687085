# One snapshot table a day, account_YYYYMMDD, becomes the zipper table account_hs.
source: ${SOURCE_URL}
target: ${TARGET_URL}
tables:
  account:
    from: account_{date:%Y%m%d}
    key: [acid]
    columns: {curdt: drop}
    write: history
    history: {table: account_hs, grain: day, from: begindt, to: enddt, open: 2999-12-31}
