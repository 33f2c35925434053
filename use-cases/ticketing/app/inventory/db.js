// Postgres, through pgbouncer.
const { Pool } = require("pg");

const log = require("./log");

const pool = new Pool({
  connectionString: process.env.DATABASE_URL,
  max: Number(process.env.DB_POOL_SIZE || 6),
  connectionTimeoutMillis: 2000,
  idleTimeoutMillis: 0,
});
const lost = (error) => log("warning", "connection lost", { error: error.message });
pool.on("error", () => {});
pool.on("connect", (client) => client.on("error", lost));

async function rows(text, ...values) {
  return (await pool.query(text, values)).rows;
}

async function transaction(work) {
  const client = await pool.connect();
  let broken;
  try {
    await client.query("BEGIN");
    const result = await work(async (text, ...values) => (await client.query(text, values)).rows);
    await client.query("COMMIT");
    return result;
  } catch (error) {
    await client.query("ROLLBACK").catch((failure) => (broken = failure));
    throw error;
  } finally {
    client.release(broken);
  }
}

module.exports = { rows, transaction };
