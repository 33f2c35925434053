#!/bin/sh -e
# Fixes the notes service in the current folder: the text goes to SQLite as a value, not as SQL.
sed -i "s/query(f\"INSERT.*/query(\"INSERT INTO notes (text) VALUES (?) RETURNING id\", text)/" server.py
