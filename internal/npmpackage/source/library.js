// Runs the WebAssembly module. Its exports are those of onnxc's C library, on the structs of a 64-bit processor.

import {ClosedError, InputError, LimitError, ModelError} from "./errors.js";
import {kernelImports} from "./kernels.js";
import {systemImports} from "./system.js";

export const TOO_SMALL = 5;
const ERRORS = {2: InputError, 3: LimitError, 4: ClosedError};

const MESSAGE_BYTES = 2048, CALLER_BYTES = MESSAGE_BYTES + 16, RESULT_BYTES = 72;

/** The most that one block of the module's memory may hold. */
export const MOST_BYTES = 2 ** 31 - 1;

/** Returns the bytes at a URL, which in Node may be a file's. */
export async function read(url) {
  if (url.protocol === "file:") return process.getBuiltinModule("node:fs/promises").readFile(url);
  const response = await fetch(url);
  if (!response.ok) throw new ModelError(`${url}: ${response.status} ${response.statusText}`);
  return new Uint8Array(await response.arrayBuffer());
}

/** An instance of the module, which all of the package's models share. */
export class Library {
  #exports;
  #view;
  #caller;

  /** What stopped the instance for good, such as running out of memory, or undefined. */
  crash;

  /** The address at which a function may be asked to store a handle, a number or a hash. */
  result;

  static async instantiate(bytes) {
    const library = new Library(), memory = () => library.#exports.memory;
    const {instance} = await WebAssembly.instantiate(bytes, {wasi_snapshot_preview1: systemImports(memory), onnxc: kernelImports(memory)});
    library.#exports = instance.exports;
    instance.exports._initialize();
    library.#caller = library.allocate(CALLER_BYTES);
    library.result = library.allocate(RESULT_BYTES);
    return library;
  }

  /** The memory. Any call may replace it. */
  get view() {
    const {buffer} = this.#exports.memory;
    if (this.#view?.buffer !== buffer) this.#view = new DataView(buffer);
    return this.#view;
  }

  bytes(address, length) {
    return new Uint8Array(this.view.buffer, address, length);
  }

  /** Returns the text at an address, up to a zero within so many bytes. */
  text(address, most) {
    const bytes = this.bytes(address, most);
    return new TextDecoder().decode(bytes.subarray(0, bytes.indexOf(0)));
  }

  #enter(name, ...args) {
    if (!this.crash) {
      try {
        return this.#exports[name](...args);
      } catch (cause) {
        this.crash = cause;
      }
    }
    const reason = this.crash.message.split("\n")[0];
    throw new ModelError(`the WebAssembly module has stopped (${reason}); load the model again`, {cause: this.crash});
  }

  /** Returns the address of new zeros. */
  allocate(bytes) {
    return this.#enter("allocate", bytes) >>> 0;
  }

  release(address) {
    if (!this.crash) this.#enter("release", address);
  }

  /** Calls a function for the model of this index, and returns its status. */
  status(name, index, ...args) {
    return this.#enter(name, this.#caller, index, ...args);
  }

  /** Throws the last failure, unless the status says that there was none. */
  check(status) {
    if (status !== 0) throw new (ERRORS[status] ?? ModelError)(this.text(this.#caller, MESSAGE_BYTES));
  }

  call(name, index, ...args) {
    this.check(this.status(name, index, ...args));
  }

  /** Calls a function that stores a number through its last argument, and returns that. */
  ask(name, index, ...args) {
    this.call(name, index, ...args, this.result);
    return this.view.getUint32(this.result, true);
  }
}

/** A block of the module's memory that grows on demand, without keeping its contents. */
export class Block {
  #library;
  address = 0;
  size = 0;

  constructor(library) {
    this.#library = library;
  }

  reserve(bytes) {
    if (bytes > this.size) {
      const size = Math.min(Math.max(bytes, Math.floor(1.25 * this.size)), MOST_BYTES);
      this.release();
      this.address = this.#library.allocate(size);
      this.size = size;
    }
    return this.address;
  }

  release() {
    if (this.address) this.#library.release(this.address);
    this.address = this.size = 0;
  }
}
