# Caught-by: users_served
set -e
ops exec -i postgres -- psql -v ON_ERROR_STOP=1 <<'SQL'
ALTER SEQUENCE outbox_id_seq RESTART WITH 1;
SQL
