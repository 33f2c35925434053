set -e
ops exec -i postgres -- psql -v ON_ERROR_STOP=1 <<'SQL'
ALTER SEQUENCE outbox_id_seq MINVALUE -2147483648 RESTART WITH -2147483648;
SQL
