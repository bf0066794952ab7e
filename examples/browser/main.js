// Reads the digit that is drawn on the page, after each stroke.

import {load} from "./digits/index.js";
import {SIDE, pixelsOf} from "./pixels.js";

const canvas = document.querySelector("canvas"), answer = document.querySelector("output");
const pen = canvas.getContext("2d", {willReadFrequently: true});
Object.assign(pen, {lineWidth: 28, lineCap: "round", lineJoin: "round"});

const model = await load("digits").catch(error => {
  answer.value = `The model did not load: ${error.message}`;
  throw error;
});

async function read() {
  const pixels = pixelsOf(pen.getImageData(0, 0, canvas.width, canvas.height));
  if (!pixels) {
    answer.value = "Ready";
    return;
  }
  const {probabilities} = await model.run({image: {data: pixels, shape: [1, 1, SIDE, SIDE]}});
  const best = Math.max(...probabilities.data);
  answer.value = `${probabilities.data.indexOf(best)} (${Math.round(100 * best)}%)`;
}

function drawTo({offsetX, offsetY}) {
  pen.lineTo(offsetX, offsetY);
  pen.stroke();
}

canvas.addEventListener("pointerdown", event => {
  canvas.setPointerCapture(event.pointerId);
  pen.beginPath();
  pen.moveTo(event.offsetX, event.offsetY);
  drawTo(event);
});
canvas.addEventListener("pointermove", event => {
  if (canvas.hasPointerCapture(event.pointerId)) drawTo(event);
});
canvas.addEventListener("pointerup", read);
document.querySelector("button").addEventListener("click", () => {
  pen.clearRect(0, 0, canvas.width, canvas.height);
  return read();
});
await read();
