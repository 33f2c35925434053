"""python build.py URL: make trees.db from the survey office's export."""

import csv
import sqlite3
import sys
from contextlib import closing
from urllib.request import urlopen

SCHEMA = """
DROP TABLE IF EXISTS trees;
CREATE TABLE trees (id INTEGER PRIMARY KEY, species TEXT, district TEXT, height_m REAL);
CREATE INDEX trees_by_district ON trees (district);
"""


def build(export, path):
    rows = list(csv.DictReader(export.splitlines()))
    with closing(sqlite3.connect(path)) as db, db:
        db.executescript(SCHEMA)
        db.executemany("INSERT INTO trees VALUES (:id, :species, :district, :height_m)", rows)
    print(f"{len(rows)} trees loaded")


if __name__ == "__main__":
    with urlopen(sys.argv[1], timeout=10) as reply:
        build(reply.read().decode(), "trees.db")
