/**
 * Returns the imports "onnxc" of a Go program, through which its generated packages instantiate and call their kernels.
 * @param {() => WebAssembly.Memory} memory gives the program's, once that has been instantiated
 */
export function kernelImports(memory) {
  const modules = [];
  return {
    load(code, length) {
      const module = new WebAssembly.Module(new Uint8Array(memory().buffer, code >>> 0, length));
      return modules.push(new WebAssembly.Instance(module, {go: {memory: memory()}}).exports.run) - 1;
    },
    run(module, kernel, args, local) {
      modules[module](kernel, args, local);
    },
  };
}
