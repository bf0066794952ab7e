/** The side of the images that the model takes. */
export const SIDE = 8;

/**
 * Returns an image like those that the model learnt from: ink from 0 to 1, centred in a square that it fills.
 * A drawing's ink is its opacity. One that is blank gives undefined.
 * @param {ImageData} drawing
 */
export function pixelsOf({data, width, height}) {
  const eachInk = visit => {
    for (let y = 0; y < height; y++) {
      for (let x = 0; x < width; x++) {
        const ink = data[4 * (y * width + x) + 3];
        if (ink > 0) visit(x, y, ink);
      }
    }
  };

  let left = width, top = height, right = 0, bottom = 0;
  eachInk((x, y) => {
    [left, top] = [Math.min(left, x), Math.min(top, y)];
    [right, bottom] = [Math.max(right, x + 1), Math.max(bottom, y + 1)];
  });
  if (right === 0) return undefined;

  const length = Math.max(right - left, bottom - top), pixels = new Float32Array(SIDE * SIDE);
  const cell = (position, from, to) => Math.floor(SIDE * ((position + 0.5 - (from + to) / 2) / length + 0.5));
  eachInk((x, y, ink) => (pixels[cell(y, top, bottom) * SIDE + cell(x, left, right)] += ink));
  const darkest = Math.max(...pixels);
  return pixels.map(ink => ink / darkest);
}
