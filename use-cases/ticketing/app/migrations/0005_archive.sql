CREATE SCHEMA archive;
CREATE TABLE archive.orders (LIKE orders INCLUDING ALL);
