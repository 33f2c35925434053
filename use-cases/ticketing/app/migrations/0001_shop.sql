CREATE TABLE tenants (
    id serial PRIMARY KEY,
    slug text NOT NULL UNIQUE,
    name text NOT NULL,
    currency text NOT NULL,
    sender text NOT NULL,
    office_key text NOT NULL,
    fees_version integer NOT NULL DEFAULT 1
);

CREATE TABLE events (
    id serial PRIMARY KEY,
    tenant_id integer NOT NULL REFERENCES tenants,
    title text NOT NULL,
    starts_at timestamptz NOT NULL,
    price_cents integer NOT NULL CHECK (price_cents > 0),
    on_sale boolean NOT NULL DEFAULT false
);

CREATE TABLE orders (
    id bigserial PRIMARY KEY,
    tenant_id integer NOT NULL REFERENCES tenants,
    event_id integer NOT NULL REFERENCES events,
    hold_id uuid NOT NULL,
    seats text[] NOT NULL,
    email text NOT NULL,
    amount_cents integer NOT NULL,
    fee_cents integer NOT NULL,
    status text NOT NULL DEFAULT 'pending',
    request_key text NOT NULL,
    token uuid NOT NULL DEFAULT gen_random_uuid(),
    charge_id text,
    created_at timestamptz NOT NULL DEFAULT now(),
    paid_at timestamptz,
    mailed_at timestamptz,
    UNIQUE (tenant_id, request_key)
);
CREATE UNIQUE INDEX ON orders (hold_id) WHERE status NOT IN ('declined', 'failed');
CREATE INDEX ON orders (event_id);
CREATE INDEX ON orders (paid_at);
CREATE INDEX ON orders (id) WHERE status = 'pending';

CREATE TABLE tickets (
    order_id bigint NOT NULL,
    seat text NOT NULL,
    code text NOT NULL UNIQUE,
    scan_id text,
    PRIMARY KEY (order_id, seat)
);
