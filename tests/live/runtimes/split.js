// split.js compute|sleep SECONDS: spends 60, 30 and 10% of that time in three functions, which are
// small enough to be inlined.
const sleeps = process.argv[2] === "sleep";
const cell = new Int32Array(new SharedArrayBuffer(4));

function sixty(value) {
  if (sleeps) return Atomics.wait(cell, 0, 0, 12).length;
  for (let i = 0; i < 6000; i++) value = (Math.imul(value, 31) + i) ^ (value >> 7);
  return value;
}

function thirty(value) {
  if (sleeps) return Atomics.wait(cell, 0, 0, 6).length;
  for (let i = 0; i < 3000; i++) value = (Math.imul(value, 31) + i) ^ (value >> 7);
  return value;
}

function ten(value) {
  if (sleeps) return Atomics.wait(cell, 0, 0, 2).length;
  for (let i = 0; i < 1000; i++) value = (Math.imul(value, 31) + i) ^ (value >> 7);
  return value;
}

function main() {
  const end = Date.now() + 1000 * process.argv[3];
  console.log("ready");
  let value = 1;
  while (Date.now() < end) value = ten(thirty(sixty(value)));
  return value;
}

main();
