-- The shop opens with four products and takes two orders.
CREATE TABLE products (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL,
    price_cents INTEGER NOT NULL
);
CREATE TABLE orders (
    id INTEGER PRIMARY KEY,
    product_id INTEGER NOT NULL,
    quantity INTEGER NOT NULL,
    status TEXT NOT NULL
);
INSERT INTO products VALUES
    (1, 'Kettle', 3900), (2, 'Teapot', 2400), (3, 'Mug', 800), (4, 'Strainer', 450);
INSERT INTO orders VALUES (101, 1, 1, 'placed'), (102, 3, 4, 'placed');
