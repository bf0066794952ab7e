// Uses the package that javascript.txtar has installed.

import assert from "node:assert/strict";
import {readFileSync} from "node:fs";
import test from "node:test";
import {setTimeout} from "node:timers/promises";
import {runInNewContext} from "node:vm";

import {ClosedError, InputError, LimitError, ModelError, load} from "my-models";

const json = path => JSON.parse(readFileSync(path));
const floats = (...values) => ({data: new Float32Array(values), shape: [values.length]});
const mixed = changes => ({half: floats(1), small: {data: [1]}, flag: {data: [true]}, word: {data: ["a"]}, ...changes});
const saying = (Kind, text) => error => error instanceof Kind && error instanceof ModelError && error.message.includes(text);

function assertClose(got, want) {
  assert.deepEqual(got.shape, want.shape);
  want.data.forEach((x, i) => assert.ok(Math.abs(got.data[i] - x) <= 1e-4 + 1e-3 * Math.abs(x), `${got.data[i]} is not ${x}`));
}

test("a model and its stream", async () => {
  const model = await load("vad"), {input, sr, state, output, stateN} = json("silero.json");
  assert.equal(model.backend, "wasm");
  const got = await model.run({input, sr, state});
  assertClose(got.output, output);
  assertClose(got.stateN, stateN);

  const stream = model.stream();
  assert.deepEqual(stream.state(), {});
  stream.setState({state});
  assertClose((await stream.step({input, sr})).output, output);
  assertClose((await stream.step({input, sr})).output, (await model.run({input, sr, state: got.stateN})).output);
  stream.setState({});
  assert.deepEqual(await stream.step({input, sr}), await model.stream().step({input, sr}));
});

test("rewinding and closing", async () => {
  const model = await load("cache"), stream = model.stream();
  const step = async (s, ...x) => (await s.step({x: floats(...x)})).y;
  const early = await step(stream, 1);
  assert.deepEqual(await step(stream, 2, 3), floats(-1, -2, -3));
  const clone = stream.clone(), state = stream.state();
  stream.truncate(1);
  assert.deepEqual([stream.length, clone.length, await step(stream, 5), early], [1, 3, floats(-1, -5), floats(-1)]);
  stream.setState(state);
  assert.deepEqual(await step(stream, 6), await step(clone, 6));
  for (const length of [5, -1, 0.5, 2 ** 32]) assert.throws(() => stream.truncate(length), InputError);
  stream.reset();
  assert.equal(stream.length, 0);
  clone.close();
  await assert.rejects(step(clone, 1), ClosedError);
  model.close();
  model.close();
  await assert.rejects(step(stream, 1), ClosedError);
});

test("types, and outputs of changing sizes", async () => {
  const model = await load("mixed");
  for (const data of [new Float32Array([0, 1, 2.5]).subarray(1), [1, 2.5], runInNewContext("new Float32Array([1, 2.5])")]) {
    assert.deepEqual((await model.run(mixed({half: {data}}))).same, floats(1, 2.5));
  }
  for (const count of [3, 1 << 21, 0, 5]) {
    const {found} = await model.run(mixed({small: {data: new Uint8ClampedArray(count).fill(9)}}));
    assert.deepEqual([found.shape, found.data.at(-1)], [[1, count], count ? BigInt(count - 1) : undefined]);
  }
  assert.deepEqual((await model.run(mixed())).other, {data: new Uint8Array([0]), shape: []});
  for (const data of [["é😀", "", "a\0", "\ufeffmark", "long".repeat(1e5)], [], ["x", "y"]]) {
    assert.deepEqual((await model.run(mixed({word: {data}}))).echo, {data, shape: [data.length, 1]});
  }
  const [first, again, other] = await Promise.all([1, 1n, undefined].map(async seed => (await model.run(mixed(), {seed})).dice));
  assert.deepEqual(first, again);
  assert.notDeepEqual(first, other);
});

test("mistakes", async () => {
  const model = await load("mixed", {memoryLimit: 1 << 20});
  for (const [changes, message] of [
    [{half: {data: new Float64Array(2)}}, 'input "half": data is Float64Array, want Float32Array'],
    [{half: new Float32Array(2)}, 'input "half": got Float32Array, want {data, shape}'],
    [{half: {data: [1], shape: []}}, 'input "half": shape is [], want [n]'],
    [{half: {data: [1], shape: [2 ** 32 + 1]}}, 'input "half": shape is [4294967297]'],
    [{half: {data: [1], shape: [2]}}, 'input "half": Data has 1 elements'],
    [{half: {data: ["1"]}}, 'input "half": element 0 is the string 1'],
    [{small: {data: [1, 256]}}, 'input "small": element 1 is the number 256, which is no uint8'],
    [{flag: {data: new Uint8Array([2])}}, "which is no bool"],
    [{word: {data: [1]}}, 'input "word": element 0 is number'],
    [{wrod: {data: []}}, 'there is no input "wrod"'],
  ]) {
    await assert.rejects(model.run(mixed(changes)), saying(InputError, message));
  }
  await assert.rejects(model.run({}), saying(InputError, '"half" is missing'));
  await assert.rejects(model.run(), InputError);
  await assert.rejects(model.run(mixed({half: {data: new Float32Array(1 << 20)}})), LimitError);
  assert.deepEqual((await model.run(mixed())).same, floats(1));
  assert.throws(() => model.stream(), saying(ModelError, "--state"));
  await assert.rejects(load("other"), saying(InputError, "vad, mixed"));
  await assert.rejects(load("vad", {threads: 2}), saying(InputError, '"threads"'));
  await assert.rejects(load("vad", {weights: readFileSync("hostile.onnx")}), saying(ModelError, "regenerate"));
});

test("memory is used again", async () => {
  const big = {data: new Float32Array(1 << 20)}, model = await load("cache");
  const round = async () => {
    for (let i = 0; i < 10; i++) await model.stream().step({x: big}); // never closed
    (await load("vad")).close();
    globalThis.gc();
    await setTimeout(1);
    return process.memoryUsage.rss();
  };
  for (let i = 0; i < 4; i++) await round();
  const before = await round();
  for (let i = 0; i < 12; i++) await round();
  assert.ok((await round()) - before < 200 << 20);
});

test("pictures", async () => {
  const model = await load("see"), placement = {};
  const red = {data: new Uint8Array([81, 81, 0, 81, 81, 0, 90, 240]), width: 2, height: 2, stride: 3, format: "NV12", placement};
  const canvas = {data: new Uint8ClampedArray([9, 9, 9, 255, 0, 0, 0, 0]), width: 2, height: 1};
  const {a, b} = await model.run({boxed: red, open: [canvas, {...canvas, crop: {x: 0, y: 0, width: 1, height: 1}}]});
  assert.deepEqual([placement, a.data[0], a.data[3] > 253, a.data[4]], [{x: 1, y: 0, width: 2, height: 2}, 0, true, 0]);
  assert.deepEqual([[...b.data].map(Math.round), b.shape], [[9, 255, 9, 9], [2, 1, 2]]);
  assert.deepEqual((await model.run({boxed: red, open: {...canvas, inputSize: {width: 5, height: 3}}})).b.shape, [1, 3, 5]);
  for (const boxed of [null, {...red, height: 4}, {...red, width: "2"}, {...red, format: "CMYK"}, {...red, data: [1]}]) {
    await assert.rejects(model.run({boxed, open: canvas}), saying(InputError, 'input "boxed"'));
  }
});

test("hostile names", async () => {
  const {inputs, outputs} = json("hostile.json"), model = await load("hostile");
  const got = await model.run(Object.fromEntries(inputs.map((name, i) => [name, {data: inputs.map(() => i + 1)}])));
  assert.deepEqual(model.inputs.map(port => port.name), inputs);
  assert.deepEqual(outputs.map(name => got[name].data[0]), inputs.map((_, i) => -i - 1));
  assert.deepEqual(got.toString, [new Map(inputs.map(key => [key, 1]))]);
});
