// Copies tensors into and out of the module's memory.

import {InputError, LimitError} from "./errors.js";
import {putFrames} from "./frames.js";
import {Block, MOST_BYTES} from "./library.js";

// The members of an onnxc_tensor and of an onnxc_string. Each has eight bytes, of which the last four stay zero.
const DATA = 0, COUNT = 8, CAPACITY = 16, RANK = 24, SHAPE = 32, MAX_RANK = 32;
const TEXT = 0, LENGTH = 8, STRING_BYTES = 16;

export const TENSOR_BYTES = SHAPE + 8 * MAX_RANK;

const ARRAYS = {
  float32: Float32Array, float64: Float64Array, bool: Uint8Array,
  int8: Int8Array, int16: Int16Array, int32: Int32Array, int64: BigInt64Array,
  uint8: Uint8Array, uint16: Uint16Array, uint32: Uint32Array, uint64: BigUint64Array,
};

const encoder = new TextEncoder(), decoder = new TextDecoder("utf-8", {ignoreBOM: true});

/** Names a value's type. Unlike instanceof, it knows typed arrays from other frames and contexts. */
function typeOf(value) {
  return value?.[Symbol.toStringTag] ?? (Array.isArray(value) ? "Array" : value === null ? "null" : typeof value);
}

/** One input or output: an onnxc_tensor at a fixed address, and the block that it points to. */
export class Slot {
  #library;
  #address;
  #block;
  #Array; // undefined for strings
  #elementBytes;

  constructor(library, port, address) {
    this.port = port;
    this.#library = library;
    this.#address = address;
    this.#block = new Block(library);
    this.#Array = ARRAYS[port.type];
    this.#elementBytes = this.#Array?.BYTES_PER_ELEMENT ?? STRING_BYTES;
  }

  #get(member) {
    return this.#library.view.getUint32(this.#address + member, true);
  }

  #refuse(problem, Kind = InputError) {
    throw new Kind(`input ${JSON.stringify(this.port.name)}: ${problem}`);
  }

  #reserve(bytes) {
    if (bytes > MOST_BYTES) this.#refuse(`${bytes} bytes are too many for WebAssembly`, LimitError);
    return this.#block.reserve(bytes);
  }

  /** Copies an input in. It may return a function that must follow the call. */
  put(value) {
    if (this.port.type !== "pictures") return this.#putTensor(value);
    const {count, shape, finish} = putFrames(this.#library, value, bytes => this.#reserve(bytes), problem => this.#refuse(problem));
    this.describe(count, shape);
    return finish;
  }

  #putTensor(tensor) {
    const {data, shape} = tensor ?? {};
    if (data === undefined) this.#refuse(`got ${typeOf(tensor)}, want {data, shape}`);
    if (shape !== undefined) {
      if (!Array.isArray(shape)) this.#refuse(`shape is ${typeOf(shape)}, want an Array`);
      if (shape.length !== this.port.rank || !shape.every(size => Number.isInteger(size) && size >= 0 && size <= MOST_BYTES)) {
        this.#refuse(`shape is [${shape.join(", ")}], want ${this.port.shape}`);
      }
    }
    if (this.#Array) this.#putNumbers(data);
    else this.#putStrings(data);
    this.describe(data.length, shape ?? []);
  }

  describe(count, shape) {
    const {view} = this.#library;
    view.setUint32(this.#address + DATA, this.#block.address, true);
    view.setUint32(this.#address + COUNT, count, true);
    view.setUint32(this.#address + RANK, shape.length, true);
    shape.forEach((size, axis) => view.setUint32(this.#address + SHAPE + 8 * axis, size, true));
  }

  #putNumbers(data) {
    const given = typeOf(data), {type} = this.port;
    if (given !== this.#Array.name && given !== "Array" && !(given === "Uint8ClampedArray" && type === "uint8")) {
      this.#refuse(`data is ${given}, want ${this.#Array.name}`);
    }
    const address = this.#reserve(data.length * this.#elementBytes);
    const room = new this.#Array(this.#library.view.buffer, address, data.length);
    if (given !== "Array" && type !== "bool") {
      room.set(data);
      return;
    }
    for (let i = 0; i < data.length; i++) {
      if (!this.#store(room, i, data[i])) this.#refuse(`element ${i} is the ${typeOf(data[i])} ${String(data[i])}, which is no ${type}`);
    }
  }

  /** Stores an element of a plain array, and tells whether it is of the port's type. */
  #store(room, i, value) {
    switch (this.port.type) {
      case "bool":
        room[i] = value ? 1 : 0;
        return typeof value === "boolean" || value === 0 || value === 1;
      case "float32":
      case "float64":
        if (typeof value === "number") room[i] = value;
        return typeof value === "number";
    }
    if (typeof value !== "bigint" && !Number.isSafeInteger(value)) return false;
    const element = this.#elementBytes === 8 ? BigInt(value) : Number(value);
    room[i] = element;
    return room[i] === element;
  }

  #putStrings(data) {
    if (!Array.isArray(data)) this.#refuse(`data is ${typeOf(data)}, want an Array of strings`);
    const texts = Array.from(data, (text, i) => {
      if (typeof text !== "string") this.#refuse(`element ${i} is ${typeOf(text)}, want a string`);
      return encoder.encode(text);
    });
    const address = this.#reserve(texts.reduce((bytes, text) => bytes + STRING_BYTES + text.length, 0));
    const {view} = this.#library, memory = new Uint8Array(view.buffer);
    let element = address, next = address + texts.length * STRING_BYTES;
    memory.fill(0, element, next);
    for (const text of texts) {
      view.setUint32(element + TEXT, next, true);
      view.setUint32(element + LENGTH, text.length, true);
      memory.set(text, next);
      element += STRING_BYTES;
      next += text.length;
    }
  }

  /** Makes room for the output whose count a call has set. Later calls write there. */
  enlarge() {
    this.#block.reserve(this.#get(COUNT) * this.#elementBytes);
    const {view} = this.#library;
    view.setUint32(this.#address + DATA, this.#block.address, true);
    view.setUint32(this.#address + CAPACITY, Math.floor(this.#block.size / this.#elementBytes), true);
  }

  /** Tells whether a tensor of a state has a rank or elements. */
  get isSet() {
    return this.#get(COUNT) > 0 || this.#get(RANK) > 0;
  }

  /** Copies an output out. */
  take() {
    const {view} = this.#library, count = this.#get(COUNT), start = this.#block.address, shape = [];
    for (let axis = 0, rank = this.#get(RANK); axis < rank; axis++) shape.push(this.#get(SHAPE + 8 * axis));
    if (!this.#Array) {
      const member = (i, offset) => view.getUint32(start + i * STRING_BYTES + offset, true);
      return {data: Array.from({length: count}, (_, i) => decoder.decode(this.#library.bytes(member(i, TEXT), member(i, LENGTH)))), shape};
    }
    const data = new this.#Array(view.buffer, start, count).slice(), {keys} = this.port;
    if (!keys) return {data, shape};
    return Array.from({length: shape[0]}, (_, row) => new Map(keys.map((key, column) => [key, data[row * keys.length + column]])));
  }

  release() {
    this.#block.release();
  }
}

/** One of the library's structs of tensors, which in a model's inputs may be followed by a generator. */
export class Struct {
  #library;
  #slots;
  #names;

  constructor(library, ports) {
    this.#library = library;
    this.address = library.allocate(ports.length * TENSOR_BYTES + 24);
    this.#slots = ports.map((port, i) => new Slot(library, port, this.address + i * TENSOR_BYTES));
    this.#names = new Set(ports.map(port => port.name));
  }

  /** Copies inputs in. Those of a state are partial: any that are missing stand for its start. Returns what must follow the call. */
  put(inputs, partial = false) {
    const list = () => [...this.#names].map(name => JSON.stringify(name)).join(", ");
    if (typeOf(inputs) !== "object") throw new InputError(`got ${typeOf(inputs)}, want an object with the inputs ${list()}`);
    for (const name of Object.keys(inputs)) {
      if (!this.#names.has(name)) throw new InputError(`there is no input ${JSON.stringify(name)}; the inputs are ${list()}`);
    }
    return this.#slots.map(slot => {
      if (Object.hasOwn(inputs, slot.port.name)) return slot.put(inputs[slot.port.name]);
      if (partial) return slot.describe(0, []);
      throw new InputError(`input ${JSON.stringify(slot.port.name)} is missing`);
    });
  }

  /** Points the member rand at a generator with this seed, or at none. */
  seed(seed) {
    const {view} = this.#library, pointer = this.address + this.#slots.length * TENSOR_BYTES, state = pointer + 8;
    view.setUint32(pointer, seed === undefined ? 0 : state, true);
    if (seed === undefined) return;
    view.setBigUint64(state, BigInt(seed), true);
    view.setBigUint64(state + 8, 0n, true);
  }

  enlarge() {
    for (const slot of this.#slots) slot.enlarge();
  }

  /** Copies outputs out. */
  take(partial = false) {
    const slots = partial ? this.#slots.filter(slot => slot.isSet) : this.#slots;
    return Object.fromEntries(slots.map(slot => [slot.port.name, slot.take()])); // unlike assignment, it takes "__proto__" for a name
  }

  release() {
    for (const slot of this.#slots) slot.release();
    this.#library.release(this.address);
  }
}
