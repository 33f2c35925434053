CREATE TABLE outbox (
    id serial PRIMARY KEY,
    kind text NOT NULL,
    payload jsonb NOT NULL,
    request_id text,
    published boolean NOT NULL DEFAULT false,
    created_at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX ON outbox (id) WHERE NOT published;

CREATE TABLE jobs_done (
    job_id integer PRIMARY KEY,
    done_at timestamptz NOT NULL DEFAULT now()
);
