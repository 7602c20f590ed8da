// Loaded into a server with `node --import`: each answer leaves 200 ms after the server's own work on it.
// The wait blocks, because a timer would add up to a millisecond of noise.
const write = process.stdout.write.bind(process.stdout);
const never = new Int32Array(new SharedArrayBuffer(4));

process.stdout.write = (...parts) => {
  Atomics.wait(never, 0, 0, 200);
  return write(...parts);
};
