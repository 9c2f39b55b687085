"""Every figure rests on the checksum, so it must notice the smallest fault."""

import pytest

from shapes import ORDERS

FAULTS = [
    "UPDATE orders SET discount = discount + 1e-12 WHERE id = 1",
    "UPDATE orders SET amount = amount * 10 WHERE id = 2",
    "UPDATE orders SET note = '' WHERE note IS NULL AND id = 10",
    "UPDATE orders SET sku = LOWER(sku) WHERE id = 3",
    "UPDATE orders SET update_time = create_time WHERE id = 5",
    "DELETE FROM orders WHERE id = 8",
]


@pytest.mark.parametrize("engine", ["mariadb", "postgres", "sqlite"])
def test_checksum_agrees_across_engines_and_notices_faults(lab, engine):
    source = lab.source(engine, ORDERS, 100)
    seen = [source.checksum]
    assert source.checksum == lab.source("mariadb", ORDERS, 100).first_checksum
    for fault in FAULTS:
        source.database.execute(fault)
        checksum = source.database.checksum(ORDERS)
        assert checksum not in seen, fault
        seen.append(checksum)
