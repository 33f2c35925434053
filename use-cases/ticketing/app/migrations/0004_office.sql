-- What we owe each box office: its paid orders, less fees, less what finance has paid out.
CREATE TABLE balances (
    tenant_id integer PRIMARY KEY REFERENCES tenants,
    cents bigint NOT NULL DEFAULT 0
);

CREATE TABLE payouts (
    id bigserial PRIMARY KEY,
    tenant_id integer NOT NULL REFERENCES tenants,
    cents bigint NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now()
);
GRANT SELECT, UPDATE ON balances TO finance;
GRANT SELECT, INSERT ON payouts TO finance;
GRANT USAGE ON SEQUENCE payouts_id_seq TO finance;

CREATE TABLE announcements (
    id serial PRIMARY KEY,
    event_id integer NOT NULL REFERENCES events,
    text text NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now()
);

CREATE TABLE event_moves (
    event_id integer NOT NULL REFERENCES events,
    was_at timestamptz NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now()
);
