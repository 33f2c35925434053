// The same JSON lines as the Python services write.
module.exports = function log(level, message, fields) {
  const time = new Date().toISOString().replace("Z", "+00:00");
  console.log(JSON.stringify({ time, level, message, ...fields }));
};
