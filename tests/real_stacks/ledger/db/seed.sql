CREATE TABLE accounts AS SELECT n AS id, n * 10 AS balance FROM generate_series(1, 20) n;
