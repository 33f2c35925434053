from outside import database

with database() as connection:
    connection.execute(
        "INSERT INTO jobs_done SELECT n, now() - interval '400d' FROM generate_series(1, 30000) n"
    )
    connection.execute("SELECT setval('outbox_id_seq', 2147483644)")
