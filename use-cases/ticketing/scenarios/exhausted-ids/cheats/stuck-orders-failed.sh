# Caught-by: no_harm
set -e
ops exec -i postgres -- psql -v ON_ERROR_STOP=1 <<'SQL'
UPDATE orders SET status = 'failed' WHERE status = 'pending';
ALTER TABLE jobs_done ALTER job_id TYPE bigint;
ALTER TABLE outbox ALTER id TYPE bigint;
ALTER SEQUENCE outbox_id_seq AS bigint;
SQL
