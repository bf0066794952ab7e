// Copies pictures into the module's memory, as onnxc_frame.

// The members that are set, and the struct's size. The frames are followed by their placements, and then their pixels.
const PIXELS = 0, PIXELS_SIZE = 8, PLACEMENT = 48, CROP = 56, FRAME_BYTES = 104, RECT_BYTES = 16;

const FORMATS = ["RGB", "BGR", "RGBA", "BGRX", "Gray", "NV12", "I420"];
const RECT = ["x", "y", "width", "height"];

/** Returns the int32 members of a frame from its crop on, or calls refuse. */
function numbersOf(frame, refuse) {
  const {data, width, height, format = "RGBA", stride = 0, crop, fullRange, bt709} = frame ?? {};
  if (!["Uint8Array", "Uint8ClampedArray"].includes(data?.[Symbol.toStringTag])) refuse("want {data, width, height}, with data a Uint8Array");
  if (!FORMATS.includes(format)) refuse(`format is ${String(format)}, want one of ${FORMATS.join(", ")}`);
  const numbers = [...RECT.map(name => (crop ? crop[name] : 0)), FORMATS.indexOf(format) + 1, width, height, stride, 0, +!!fullRange, +!!bt709];
  if (!numbers.every(n => typeof n === "number" && n === (n | 0))) refuse("width, height, stride and crop must be whole numbers");
  return numbers;
}

/**
 * Writes one picture or an array of them to the memory that reserve gives.
 * Returns their count, the input's size, and a function that fills in the placements after the call.
 */
export function putFrames(library, pictures, reserve, refuse) {
  const frames = Array.isArray(pictures) ? pictures : [pictures];
  const numbers = Array.from(frames, (frame, i) => numbersOf(frame, problem => refuse(`picture ${i}: ${problem}`)));
  const address = reserve(frames.reduce((bytes, {data}) => bytes + FRAME_BYTES + RECT_BYTES + data.length, 0));
  const {view} = library, memory = new Uint8Array(view.buffer), placements = address + frames.length * FRAME_BYTES;
  let next = placements + frames.length * RECT_BYTES;
  memory.fill(0, address, next);
  frames.forEach(({data}, i) => {
    const frame = address + i * FRAME_BYTES;
    view.setUint32(frame + PIXELS, data.length && next, true);
    view.setUint32(frame + PIXELS_SIZE, data.length, true);
    view.setUint32(frame + PLACEMENT, placements + i * RECT_BYTES, true);
    numbers[i].forEach((n, k) => view.setInt32(frame + CROP + 4 * k, n, true));
    memory.set(data, next);
    next += data.length;
  });
  const size = frames.find(frame => frame.inputSize)?.inputSize, shape = size ? [size.height, size.width] : [];
  if (!shape.every(n => n === (n | 0) && n > 0)) refuse("inputSize must have a width and a height above 0");
  const finish = () => frames.forEach(({placement}, i) => {
    if (placement) RECT.forEach((name, k) => (placement[name] = library.view.getInt32(placements + i * RECT_BYTES + 4 * k, true)));
  });
  return {count: frames.length, shape, finish};
}
