-- The sale ends, a tray replaces the strainer, and order 101 is shipped.
UPDATE products SET price_cents = 3900 WHERE id = 1;
DELETE FROM products WHERE id = 4;
INSERT INTO products VALUES (5, 'Tray', 1500);
UPDATE orders SET status = 'shipped' WHERE id = 101;
