// Puts Node's clocks ahead by the seconds that the file beside it says, and fires long timers.
// When the number after those seconds changes, it reports how large the heap is.
const fs = require("fs");

const LONG_MS = 500;
const file = fs.openSync(`${__dirname}/seconds`, "r");
const written = Buffer.alloc(12);
const numberAt = (place) => Number(written.toString("latin1", 0, fs.readSync(file, written, 0, 12, place)));
const ahead = () => 1000 * numberAt(0);

let counted = numberAt(12);
function reportHeap() {
  counted = numberAt(12);
  const v8 = require("v8");
  v8.setFlagsFromString("--expose-gc");
  (reportHeap.collect ??= require("vm").runInNewContext("gc"))();
  const data = v8.getHeapSpaceStatistics().filter((it) => !it.space_name.startsWith("code"));
  const size = Math.round(data.reduce((sum, it) => sum + it.space_used_size, 0) / 1024);
  const repeating = [...timers].filter(([timer]) => timer._repeat && !timer._destroyed).length;
  for (const held of [`${size} kB of heap`, `${repeating} repeating timers`]) {
    fs.writeSync(2, `At count ${counted}, process ${process.pid} holds in all ${held}.\n`);
  }
}

const { now } = Date;
Date.now = () => now() + ahead();
globalThis.Date = Date.prototype.constructor = new Proxy(Date, {
  construct: (real, given, as) => Reflect.construct(real, given.length ? given : [real.now()], as),
});
const { performance } = require("perf_hooks");
const sinceStart = performance.now.bind(performance);
performance.now = () => sinceStart() + ahead();
const { bigint } = process.hrtime;
process.hrtime.bigint = () => bigint() + BigInt(ahead()) * 1000000n;

const timers = new Map();
let seen = ahead();
setInterval(() => {
  if (numberAt(12) !== counted) reportHeap();
  const jumped = ahead() > seen;
  if (jumped && !seen) fs.writeSync(2, "This process follows the clock that Forge moves.\n");
  seen = ahead();
  for (const [timer, { due, fire }] of [...timers]) {
    if (timer._destroyed) timers.delete(timer);
    else if (jumped && due < Date.now()) fire();
  }
}, 100).unref();

for (const name of ["setTimeout", "setInterval"]) {
  globalThis[name] = new Proxy(globalThis[name], {
    apply(set, _, [then, delay, ...given]) {
      const timer = set(then, delay, ...given);
      const fire = () => {
        if (name === "setTimeout") clearTimeout(timer);
        then(...given);
      };
      if (delay >= LONG_MS) timers.set(timer, { due: Date.now() + delay, fire });
      return timer;
    },
  });
}
