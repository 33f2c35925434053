CREATE ROLE ticketing LOGIN PASSWORD 'k3Vd9xQm2LpA';
CREATE ROLE finance LOGIN PASSWORD 'f6Jb4GtY7oXe';
ALTER ROLE ticketing SET statement_timeout = '3s';
ALTER DATABASE ticketing OWNER TO ticketing;
