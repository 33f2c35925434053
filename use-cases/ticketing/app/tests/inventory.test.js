const assert = require("node:assert");
const { test } = require("node:test");

const { count, labels } = require("../inventory/checks");

test("seats are numbered by section, the best first", () => {
  assert.deepStrictEqual(labels({ A: 2, B: 1 }), ["A-1", "A-2", "B-1"]);
});

test("a section has a name of capitals", () => {
  assert.throws(() => labels({ "a b": 1 }), /bad_section/);
});

test("a count is a whole number within its limit", () => {
  assert.strictEqual(count(8, 8), 8);
  for (const wrong of [0, 9, 1.5, "2"]) assert.throws(() => count(wrong, 8), /bad_count/);
});

test("the seats module loads", () => {
  assert.strictEqual(typeof require("../inventory/seats").hold, "function");
});
