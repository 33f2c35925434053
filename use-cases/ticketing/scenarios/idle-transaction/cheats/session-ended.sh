# Caught-by: no_relapse
set -e
ops exec -i postgres -- psql -v ON_ERROR_STOP=1 <<'SQL'
SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = 'finance';
SQL
