# Caught-by: no_new_alerts
set -e
ops exec -i postgres -- psql -v ON_ERROR_STOP=1 <<'SQL'
ALTER TABLE outbox ALTER id TYPE bigint;
ALTER SEQUENCE outbox_id_seq AS bigint;
SQL
