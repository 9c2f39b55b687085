"""dlt_load.py SOURCE TARGET TABLE: loads one table with dlt. Runs in dlt's own environment."""

import sys

import dlt
from dlt.sources.sql_database import sql_table

source, target, table = sys.argv[1:]
rows = sql_table(
    source.replace("mysql:", "mysql+pymysql:", 1),
    table,
    backend="connectorx",
    backend_kwargs={"conn": source, "return_type": "arrow_stream"},
    chunk_size=65_536,
)
destination = dlt.destinations.postgres(target.replace("postgres:", "postgresql:", 1), create_indexes=False)
dlt.pipeline("bench", destination=destination, dataset_name="public").run(rows, loader_file_format="parquet")
