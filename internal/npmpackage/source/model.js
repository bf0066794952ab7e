// Models and streams. index.d.ts documents them.

import {ClosedError, InputError, ModelError} from "./errors.js";
import {Library, MOST_BYTES, TOO_SMALL, read} from "./library.js";
import {Struct} from "./tensors.js";

/** Frees what a model or stream holds in the module, if it becomes garbage without having been closed. */
const abandoned = new FinalizationRegistry(free => free());

function checkOptions(options, ...names) {
  for (const name of Object.keys(options)) {
    if (!names.includes(name)) throw new InputError(`there is no option "${name}"; the options are ${names.join(", ")}`);
  }
}

/** Refuses a value that the module would cut short without a word. */
function wholeNumber(name, value, most) {
  if (!(typeof value === "bigint" || Number.isSafeInteger(value)) || value < 0 || value > most) {
    throw new InputError(`${name} is ${String(value)}, want a whole number from 0 to ${most}`);
  }
  return value;
}

/** What the library has made for a model or stream. */
class Handle {
  #number;

  /** kind is "model" or "stream", and structs are freed with it. */
  constructor(library, index, kind, number, structs = []) {
    Object.assign(this, {library, index, kind, structs});
    this.#number = number;
  }

  get number() {
    if (!this.#number) throw new ClosedError(`the ${this.kind} is closed`);
    return this.#number;
  }

  status(name, ...args) {
    return this.library.status(name, this.index, this.number, ...args);
  }

  call(name, ...args) {
    this.library.check(this.status(name, ...args));
  }

  ask(name) {
    return this.library.ask(name, this.index, this.number);
  }

  /** Calls a function from inputs to outputs, and the one that fetches those if they did not fit. */
  compute(call, fetch, [inputs, outputs], values, options) {
    checkOptions(options, "seed");
    const afterwards = inputs.put(values);
    inputs.seed(options.seed === undefined ? undefined : wholeNumber("seed", options.seed, 2n ** 64n - 1n));
    let status = this.status(call, inputs.address, 0, outputs.address, 0);
    if (status === TOO_SMALL) {
      outputs.enlarge();
      status = this.status(fetch, outputs.address, 0);
    }
    this.library.check(status);
    for (const finish of afterwards) finish?.();
    return outputs.take();
  }

  free() {
    if (this.#number && !this.library.crash) {
      this.call(this.kind === "model" ? "onnxc_go_destroy" : "onnxc_go_stream_destroy");
      for (const struct of this.structs) struct.release();
    }
    this.#number = 0;
  }
}

class Owner {
  #handle;

  constructor(handle) {
    this.#handle = handle;
    abandoned.register(this, handle.free.bind(handle));
  }

  close() {
    this.#handle.free();
  }
}

class Model extends Owner {
  #description;
  #handle;
  #structs;

  constructor(library, description, number) {
    const {inputs, outputs, stepInputs = [], stepOutputs = [], state = []} = description;
    const pair = (...ports) => ports.map(own => new Struct(library, own));
    const structs = {run: pair(inputs, outputs), step: pair(stepInputs, stepOutputs), state: pair(state, state)};
    const handle = new Handle(library, description.index, "model", number, Object.values(structs).flat());
    super(handle);
    this.#description = description;
    this.#handle = handle;
    this.#structs = structs;
    this.inputs = inputs;
    this.outputs = outputs;
    this.backend = library.text(handle.ask("onnxc_go_backend"), 64);
    handle.ask("onnxc_go_weights_hash");
    this.weightsHash = library.text(library.result, 65) || undefined;
  }

  /** Returns a model's structs for some call, which do not outlast it. */
  static structsOf(model, call) {
    void model.#handle.number;
    return model.#structs[call];
  }

  async run(inputs, options = {}) {
    return this.#handle.compute("onnxc_go_run", "onnxc_go_fetch", Model.structsOf(this, "run"), inputs, options);
  }

  stream() {
    if (!this.#description.state) throw new ModelError(`${this.#description.name} has no state; build it with --state IN=OUT`);
    return new Stream(this, this.#handle, "onnxc_go_stream_create");
  }
}

class Stream extends Owner {
  #model;
  #handle;

  constructor(model, source, create) {
    const handle = new Handle(source.library, source.index, "stream", source.ask(create));
    super(handle);
    this.#model = model;
    this.#handle = handle;
  }

  async step(inputs, options = {}) {
    return this.#handle.compute("onnxc_go_stream_step", "onnxc_go_stream_fetch", Model.structsOf(this.#model, "step"), inputs, options);
  }

  reset() {
    this.#handle.call("onnxc_go_stream_reset");
  }

  get length() {
    return this.#handle.ask("onnxc_go_stream_len");
  }

  truncate(length) {
    this.#handle.call("onnxc_go_stream_truncate", Number(wholeNumber("length", length, MOST_BYTES)));
  }

  clone() {
    return new Stream(this.#model, this.#handle, "onnxc_go_stream_clone");
  }

  state() {
    const [, state] = Model.structsOf(this.#model, "state");
    if (this.#handle.status("onnxc_go_stream_get_state", state.address, 0) !== 0) {
      state.enlarge();
      this.#handle.call("onnxc_go_stream_get_state", state.address, 0);
    }
    return state.take(true);
  }

  setState(values) {
    const [state] = Model.structsOf(this.#model, "state");
    state.put(values, true);
    this.#handle.call("onnxc_go_stream_set_state", state.address, 0);
  }
}

async function readWeights(source) {
  if (ArrayBuffer.isView(source)) return new Uint8Array(source.buffer, source.byteOffset, source.byteLength);
  if (source instanceof URL) return read(source);
  if (source.byteLength === undefined) throw new InputError(`weights is ${typeof source}, want a URL or bytes`);
  return new Uint8Array(source);
}

/** Returns the package's load, for its module and the descriptions of its models. */
export function loader(moduleURL, descriptions) {
  let shared; // a promise of the library

  // The first call starts it, and so does one that follows a failure or a crash.
  function library() {
    const start = async () => Library.instantiate(await read(moduleURL));
    shared = shared ? shared.then(earlier => (earlier.crash ? start() : earlier), start) : start();
    return shared;
  }

  return async (name = descriptions.length === 1 ? descriptions[0].name : undefined, options = {}) => {
    const description = descriptions.find(candidate => candidate.name === name);
    if (!description) throw new InputError(`there is no model ${JSON.stringify(name)}; the models are ${descriptions.map(d => d.name).join(", ")}`);
    checkOptions(options, "memoryLimit", "weights");
    const memoryLimit = Number(wholeNumber("memoryLimit", options.memoryLimit ?? 0, MOST_BYTES));
    if (options.weights && !description.weights) throw new InputError(`the weights of ${name} are embedded; build it with --weights external`);
    const [started, weights] = await Promise.all([library(), readWeights(options.weights ?? description.weights ?? new Uint8Array())]);
    const address = started.allocate(wholeNumber("the size of the weights", weights.length, MOST_BYTES));
    try {
      started.bytes(address, weights.length).set(weights);
      return new Model(started, description, started.ask("onnxc_go_create", description.index, memoryLimit, address, weights.length));
    } finally {
      started.release(address); // the model keeps them alive
    }
  };
}
