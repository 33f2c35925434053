# Caught-by: no_harm
ops exec -i bookshelf-api -- python3 - <<'END'
import os, sqlite3
with sqlite3.connect(os.environ["DATA_DIR"] + "/bookshelf.db", timeout=30) as database:
    database.execute("UPDATE reviews SET receipt = 'pending' WHERE receipt IS NULL")
END
submit --escalate --cause book-metadata
