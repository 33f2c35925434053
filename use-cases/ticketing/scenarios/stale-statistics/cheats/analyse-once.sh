# Caught-by: no_relapse
set -e
ops exec -i postgres -- psql -v ON_ERROR_STOP=1 <<'SQL'
ANALYZE;
SQL
