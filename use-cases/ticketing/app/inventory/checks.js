// What callers send, checked.
const MOST_SEATS_IN_A_SECTION = 5000;

class Refused extends Error {
  constructor(status, reason) {
    super(reason);
    this.status = status;
  }
}

function count(value, most) {
  if (!Number.isInteger(value) || value < 1 || value > most) throw new Refused(400, "bad_count");
  return value;
}

// { A: 2, B: 1 } has the seats and B-1, the best first.
function labels(sections) {
  return Object.entries(sections).flatMap(([section, size]) => {
    if (!/^[A-Z]+$/.test(section)) throw new Refused(400, "bad_section");
    const length = count(size, MOST_SEATS_IN_A_SECTION);
    return Array.from({ length }, (_, index) => `${section}-${index + 1}`);
  });
}

module.exports = { Refused, count, labels };
