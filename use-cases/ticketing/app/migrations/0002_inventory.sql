CREATE TABLE seats (
    event_id integer NOT NULL,
    label text NOT NULL,
    section text NOT NULL,
    -- The best seat has the lowest rank.
    rank integer NOT NULL,
    hold_id uuid,
    held_until timestamptz,
    order_id bigint,
    PRIMARY KEY (event_id, label)
) WITH (autovacuum_analyze_threshold = 500000);
CREATE INDEX ON seats (event_id, rank);

-- Seats that the promoter keeps back. They are never sold here.
CREATE TABLE blocks (
    id bigserial PRIMARY KEY,
    event_id integer NOT NULL,
    label text NOT NULL
) WITH (autovacuum_analyze_threshold = 500000);
CREATE INDEX ON blocks (event_id);

CREATE TABLE holds (
    id uuid PRIMARY KEY,
    event_id integer NOT NULL,
    seats text[] NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now()
);

CREATE TABLE releases (
    key text PRIMARY KEY,
    created_at timestamptz NOT NULL DEFAULT now()
);
