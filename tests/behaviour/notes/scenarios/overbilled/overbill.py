import sqlite3
import sys

with sqlite3.connect(f"{sys.argv[1]}/notes.db") as database:
    database.execute("UPDATE invoices SET cents = 200 WHERE id < 9")
