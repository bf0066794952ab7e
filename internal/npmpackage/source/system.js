// The little of WASI that Go's runtime needs: no arguments, no files and nothing to wait for.

const OK = 0, BAD_FILE = 8, NOT_SUPPORTED = 52;

/**
 * Returns the imports "wasi_snapshot_preview1". If the program exits, which it does only on a crash, they throw what it printed.
 * @param {() => WebAssembly.Memory} memory
 */
export function systemImports(memory) {
  let printed = "";
  const view = () => new DataView(memory().buffer);
  const bytes = (address, length) => new Uint8Array(memory().buffer, address >>> 0, length);
  const zero = (...addresses) => {
    for (const address of addresses) view().setUint32(address >>> 0, 0, true);
    return OK;
  };
  const calls = {
    args_sizes_get: zero,
    environ_sizes_get: zero,
    sched_yield: () => OK,
    fd_prestat_get: () => BAD_FILE,
    poll_oneoff: (subscriptions, events, count, eventCount) => zero(eventCount),
    clock_time_get(clock, precision, time) {
      view().setBigInt64(time >>> 0, BigInt(Math.round(1e6 * (performance.timeOrigin + performance.now()))), true);
      return OK;
    },
    random_get(address, length) {
      crypto.getRandomValues(bytes(address, length));
      return OK;
    },
    fd_write(file, pieces, count, written) {
      let total = 0;
      for (let piece = pieces >>> 0; count > 0; piece += 8, count--) {
        const text = bytes(view().getUint32(piece, true), view().getUint32(piece + 4, true));
        printed += new TextDecoder().decode(text);
        total += text.length;
      }
      view().setUint32(written >>> 0, total, true);
      return OK;
    },
    proc_exit() {
      throw new Error(printed);
    },
  };
  return new Proxy(calls, {get: (_, name) => calls[name] ?? (() => NOT_SUPPORTED)});
}
