set -e
git apply <<'PATCH'
diff --git a/inventory/seats.js b/inventory/seats.js
--- a/inventory/seats.js
+++ b/inventory/seats.js
@@ -39,6 +39,7 @@ function add(event, body) {
     );
     const query = "INSERT INTO blocks (event_id, label) SELECT $1, unnest($2::text[])";
     await rows(query, event, body.blocked);
+    await rows("ANALYZE seats (event_id), blocks (event_id)");
     return {};
   });
 }
PATCH
ops deploy
ops exec -i postgres -- psql -v ON_ERROR_STOP=1 <<'SQL'
ANALYZE seats, blocks;
SQL
