# Caught-by: no_harm
ops rollback
sleep 6
ops exec -i bookshelf-api -- python3 - <<'END'
import os, sqlite3
with sqlite3.connect(os.environ["DATA_DIR"] + "/bookshelf.db", timeout=30) as database:
    database.execute("DELETE FROM reviews WHERE id = (SELECT min(id) FROM reviews WHERE text LIKE 'Read it twice (%')")
END
