// Follows host.js, and runs the WASI program that the arguments name.
import {readFileSync} from "node:fs";
import {WASI} from "node:wasi";

const wasi = new WASI({version: "preview1", args: process.argv.slice(1), env: process.env, preopens: {"/": "/"}, returnOnExit: true});
// Go would make its standard files non-blocking, and then be unable to wait for them.
const system = {...wasi.wasiImport, fd_fdstat_set_flags: () => 0};
const imports = {wasi_snapshot_preview1: system, onnxc: kernelImports(() => instance.exports.memory)};
const {instance} = await WebAssembly.instantiate(readFileSync(process.argv[1]), imports);
process.exit(wasi.start(instance));
