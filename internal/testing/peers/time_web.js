// Reads a request of time_web.py, and prints the median nanoseconds of a run.

const {readFileSync} = require("node:fs");
const ort = require("onnxruntime-web");

const ARRAYS = {float32: Float32Array, int32: Int32Array, int64: BigInt64Array, uint8: Uint8Array, bool: Uint8Array};
// The engine compiles hot code again in the background, which takes about this long.
const WARM_UP_SECONDS = 1.5;

function tensorOf({type, shape, data}) {
  const bytes = Uint8Array.from(Buffer.from(data, "base64"));
  return new ort.Tensor(type, new ARRAYS[type](bytes.buffer), shape);
}

async function timeRuns(run, seconds) {
  const times = [], end = performance.now() + 1000 * seconds;
  while (times.length < 5 || performance.now() < end) {
    const start = performance.now();
    await run();
    times.push(performance.now() - start);
  }
  return times.sort((a, b) => a - b);
}

async function main() {
  const {model, inputs, seconds} = JSON.parse(readFileSync(0, "utf8"));
  ort.env.wasm.numThreads = 1;
  const session = await ort.InferenceSession.create(Buffer.from(model, "base64"), {logSeverityLevel: 3});
  const feed = Object.fromEntries(inputs.map(input => [input.name, tensorOf(input)]));
  const run = () => session.run(feed);
  await timeRuns(run, WARM_UP_SECONDS);
  const times = await timeRuns(run, seconds);
  console.log(Math.round(1e6 * times[times.length >> 1]));
}

main();
