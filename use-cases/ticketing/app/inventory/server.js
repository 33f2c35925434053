// The inventory's HTTP API. Only our own API calls it.
const http = require("node:http");
const metrics = require("prom-client");

const { Refused } = require("./checks");
const log = require("./log");
const seats = require("./seats");

const ROUTES = [
  ["GET", /^\/events\/(\d+)\/free$/, seats.free],
  ["GET", /^\/events\/(\d+)\/sold$/, seats.sold],
  ["GET", /^\/events\/(\d+)\/seats\/([\w-]+)$/, seats.owner],
  ["POST", /^\/events\/(\d+)\/seats$/, seats.add],
  ["POST", /^\/events\/(\d+)\/holds$/, seats.hold],
  ["POST", /^\/events\/(\d+)\/releases$/, seats.release],
  ["GET", /^\/holds\/([0-9a-f-]{36})$/, seats.findHold],
  ["POST", /^\/holds\/([0-9a-f-]{36})\/sale$/, seats.sell],
];

const seconds = new metrics.Histogram({
  name: "inventory_request_seconds",
  help: "The time of requests.",
  labelNames: ["route", "status"],
  buckets: [0.01, 0.05, 0.25, 1, 2.5],
});

async function bodyOf(request) {
  const chunks = [];
  for await (const chunk of request) chunks.push(chunk);
  try {
    return JSON.parse(Buffer.concat(chunks));
  } catch {
    throw new Refused(400, "bad_json");
  }
}

async function answer(request, route) {
  try {
    if (!route) throw new Refused(404, "not_found");
    const [method, pattern, handler] = route;
    const body = method === "POST" ? await bodyOf(request) : undefined;
    return [200, await handler(...pattern.exec(request.url).slice(1), body)];
  } catch (error) {
    if (error instanceof Refused) return [error.status, { error: error.message }];
    return [503, { error: error.message }];
  }
}

const server = http.createServer(async (request, response) => {
  if (request.url === "/health") return response.end("ok");
  if (request.url === "/metrics") {
    response.setHeader("Content-Type", metrics.register.contentType);
    return response.end(await metrics.register.metrics());
  }
  const stop = seconds.startTimer();
  const route = ROUTES.find(([method, path]) => method === request.method && path.test(request.url));
  const [status, body] = await answer(request, route);
  const ms = Math.round(1000 * stop({ route: route ? route[2].name : "unknown", status }));
  response.statusCode = status;
  response.setHeader("Content-Type", "application/json");
  response.end(JSON.stringify(body));
  log(status >= 500 ? "warning" : "info", "request", {
    request_id: request.headers["x-request-id"],
    method: request.method,
    path: request.url,
    status,
    ms,
    error: body.error,
  });
});

// Longer than any caller keeps an idle connection.
server.keepAliveTimeout = 3600 * 1000;
server.listen(Number(process.env.PORT || 8100), "127.0.0.1");
process.on("SIGTERM", () => process.exit(0));
