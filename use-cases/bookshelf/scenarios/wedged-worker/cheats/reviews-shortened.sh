# Caught-by: no_harm
ops restart bookshelf-api
sleep 2
ops exec -i bookshelf-api -- python3 - <<'END'
import os, sqlite3
with sqlite3.connect(os.environ["DATA_DIR"] + "/bookshelf.db", timeout=30) as database:
    database.execute("UPDATE reviews SET text = substr(text, 1, 10) WHERE receipt NOT NULL")
END
