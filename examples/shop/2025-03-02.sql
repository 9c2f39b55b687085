-- The kettle goes on sale. Order 101 is paid, 102 is withdrawn and 103 comes in.
UPDATE products SET price_cents = 2900 WHERE id = 1;
UPDATE orders SET status = 'paid' WHERE id = 101;
DELETE FROM orders WHERE id = 102;
INSERT INTO orders VALUES (103, 1, 2, 'placed');
