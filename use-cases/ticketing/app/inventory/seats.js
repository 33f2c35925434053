// A seat is free, held for a buyer who is paying, sold, or blocked by the promoter.
const { randomUUID } = require("node:crypto");

const { Refused, count, labels } = require("./checks");
const db = require("./db");

const HOLD_MINUTES = Number(process.env.HOLD_MINUTES || 30);
const MOST_SEATS_IN_A_HOLD = 8;
const FREE = `
  s.event_id = $1 AND s.order_id IS NULL AND coalesce(s.held_until, '-infinity') < now()
  AND NOT EXISTS (SELECT FROM blocks b WHERE b.event_id = s.event_id AND b.label = s.label)`;

async function free(event) {
  const query = `SELECT section, count(*)::int FROM seats s WHERE ${FREE} GROUP BY section`;
  return Object.fromEntries((await db.rows(query, event)).map((it) => [it.section, it.count]));
}

async function sold(event) {
  const query = "SELECT label, order_id FROM seats WHERE event_id = $1 AND order_id IS NOT NULL";
  const rows = await db.rows(query, event);
  return Object.fromEntries(rows.map((it) => [it.label, Number(it.order_id)]));
}

async function owner(event, label) {
  const query = "SELECT order_id FROM seats WHERE event_id = $1 AND label = $2";
  const [seat] = await db.rows(query, event, label);
  if (!seat) throw new Refused(404, "no_such_seat");
  return { order_id: seat.order_id && Number(seat.order_id) };
}

function add(event, body) {
  return db.transaction(async (rows) => {
    await rows(
      `INSERT INTO seats (event_id, label, section, rank)
       SELECT $1, label, split_part(label, '-', 1), rank
       FROM unnest($2::text[]) WITH ORDINALITY AS new (label, rank)`,
      event,
      labels(body.sections),
    );
    const query = "INSERT INTO blocks (event_id, label) SELECT $1, unnest($2::text[])";
    await rows(query, event, body.blocked);
    return {};
  });
}

function hold(event, body) {
  const id = randomUUID();
  return db.transaction(async (rows) => {
    const best = await rows(
      `SELECT label FROM seats s WHERE ${FREE} ORDER BY rank LIMIT $2 FOR UPDATE SKIP LOCKED`,
      event,
      count(body.count, MOST_SEATS_IN_A_HOLD),
    );
    if (best.length < body.count) throw new Refused(409, "sold_out");
    const seats = best.map((it) => it.label);
    await rows(
      `WITH made AS (INSERT INTO holds (id, event_id, seats) VALUES ($1, $2, $3))
       UPDATE seats SET hold_id = $1, held_until = now() + make_interval(mins => $4)
       WHERE event_id = $2 AND label = ANY($3)`,
      ...[id, event, seats, HOLD_MINUTES],
    );
    return { id, event_id: Number(event), seats };
  });
}

async function findHold(id) {
  const [found] = await db.rows("SELECT id, event_id, seats FROM holds WHERE id = $1", id);
  if (!found) throw new Refused(404, "no_such_hold");
  return found;
}

// A hold that has run out can still be sold, as long as nobody else has taken its seats.
async function sell(id, body) {
  const { event_id, seats } = await findHold(id);
  return db.transaction(async (rows) => {
    const taken = await rows(
      `UPDATE seats SET order_id = $4, held_until = NULL
       WHERE event_id = $2 AND label = ANY($3) AND hold_id = $1 AND coalesce(order_id, $4) = $4
       RETURNING label`,
      ...[id, event_id, seats, body.order_id],
    );
    if (taken.length < seats.length) throw new Refused(409, "hold_lost");
    return {};
  });
}

async function release(event, body) {
  await db.rows(
    `WITH first AS (INSERT INTO releases (key) VALUES ($3) ON CONFLICT DO NOTHING RETURNING key)
     UPDATE seats SET order_id = NULL, hold_id = NULL FROM first
     WHERE event_id = $1 AND label = ANY($2) AND order_id IS NOT NULL`,
    ...[event, body.seats, body.key],
  );
  return {};
}

module.exports = { free, sold, owner, add, hold, findHold, sell, release };
