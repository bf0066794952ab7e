// Draws the data that page.go embeds. Text from the model only ever goes into text nodes.
"use strict";

const data = JSON.parse(document.getElementById("data").textContent);
const byID = id => document.getElementById(id);
const BOX_WIDTH = 148, BOX_HEIGHT = 36;

function add(parent, tag, attributes = {}, text = "") {
  const drawn = tag === "svg" || parent instanceof SVGElement;
  const element = document.createElementNS(drawn ? byID("arena").namespaceURI : document.body.namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  if (text) element.textContent = text;
  return parent.appendChild(element);
}

const head = (text, length) => text.length > length ? text.slice(0, length - 1) + "…" : text;
const tail = (text, length) => text.length > length ? "…" + text.slice(1 - length) : text;

function bytes(count) {
  const power = Math.min(Math.floor(Math.log2(Math.max(count, 1)) / 10), 3);
  return `${+(count / 1024 ** power).toPrecision(3)} ${["B", "KiB", "MiB", "GiB"][power]}`;
}

const timeOf = box => (box.steps ?? []).reduce((sum, step) => sum + data.steps[step].ns, 0);
const totalTime = data.steps.reduce((sum, step) => sum + step.ns, 0);

// A pane shows one drawing, zoomed to fit its width at first.
class Pane {
  constructor(id) {
    this.canvas = byID(id).querySelector(".canvas");
    this.boxes = [];
    for (const button of byID(id).querySelectorAll("[data-zoom]")) {
      button.onclick = () => this.zoom(this.scale * button.dataset.zoom);
    }
  }

  show(drawing) {
    this.canvas.replaceChildren();
    this.drawing = drawing;
    this.boxes = drawing.boxes ?? [];
    this.svg = add(this.canvas, "svg", {viewBox: `${-drawing.width / 2} 0 ${drawing.width} ${drawing.height}`});
    const wires = add(this.svg, "g");
    const slowest = this.boxes.reduce((most, box) => Math.max(most, timeOf(box)), 1);
    for (const box of this.boxes) {
      box.wire = add(wires, "path", {class: "wire", d: box.wires});
      box.element = add(this.svg, "g", {class: `box ${box.kind}`, transform: `translate(${box.x} ${box.y})`});
      box.element.style.setProperty("--share", `${Math.round(100 * timeOf(box) / slowest)}%`);
      box.element.onclick = () => choose([box], this);
      add(box.element, "rect", {x: -BOX_WIDTH / 2, width: BOX_WIDTH, height: BOX_HEIGHT, rx: box.kind === "port" ? 18 : 4});
      add(box.element, "text", {y: 15}, head(box.label, 20));
      add(box.element, "text", {y: 29, class: "small"}, (box.steps || box.kind === "port" ? head : tail)(box.caption, 24));
    }
    this.zoom(Math.min(Math.max((this.canvas.clientWidth - 20) / drawing.width, 0.7), 1));
    this.canvas.scrollTop = 0;
    if (this.boxes.length) this.reveal(this.boxes.reduce((top, box) => box.y < top.y ? box : top));
  }

  zoom(scale) {
    const {canvas} = this;
    const x = (canvas.scrollLeft + canvas.clientWidth / 2) / canvas.scrollWidth;
    const y = (canvas.scrollTop + canvas.clientHeight / 2) / canvas.scrollHeight;
    this.scale = Math.min(Math.max(scale, 0.02), 3);
    this.svg.setAttribute("width", this.drawing.width * this.scale);
    this.svg.setAttribute("height", this.drawing.height * this.scale);
    canvas.scrollTo(x * canvas.scrollWidth - canvas.clientWidth / 2, y * canvas.scrollHeight - canvas.clientHeight / 2);
  }

  reveal(box) {
    const {canvas, scale} = this;
    canvas.scrollTo((box.x + this.drawing.width / 2) * scale - canvas.clientWidth / 2, box.y * scale - canvas.clientHeight / 2);
  }
}

const before = new Pane("before"), after = new Pane("after");
const compiled = data.drawings.compiled?.boxes ?? [];

function describe(title, details) {
  add(byID("details"), "h2", {}, title);
  const list = add(byID("details"), "dl");
  for (const [name, value] of details) {
    add(list, "dt", {}, name);
    add(list, "dd", {}, value);
  }
}

// choose marks boxes and what stands for the same ONNX nodes everywhere else on the page.
// The pane that was clicked, if any, stays where it is.
function choose(boxes, clicked = null) {
  for (const element of document.querySelectorAll(".chosen")) element.classList.remove("chosen");
  const names = new Set(boxes.flatMap(box => box.nodes ?? []));
  const related = all => {
    const own = all.filter(box => boxes.includes(box));
    return own.length ? own : all.filter(box => box.nodes?.some(name => names.has(name)));
  };
  for (const pane of [before, after]) {
    const marked = related(pane.boxes);
    for (const box of marked) for (const element of [box.element, box.wire]) element.classList.add("chosen");
    if (marked.length && pane !== clicked) pane.reveal(marked[0]);
  }
  const running = related(compiled);
  const steps = new Set(running.flatMap(box => box.steps ?? []));
  const kernels = new Set([...steps].map(step => data.steps[step].kernel));
  for (const row of document.querySelectorAll("tr[data-kernel]")) row.classList.toggle("chosen", kernels.has(row.dataset.kernel));
  for (const block of data.blocks) block.element.classList.toggle("chosen", steps.has(block.step));

  byID("details").replaceChildren();
  for (const box of [...new Set([...boxes, ...running])].slice(0, 20)) {
    const time = timeOf(box);
    const timing = time ? [["time", `${+(time / 1000).toPrecision(3)} µs, ${(100 * time / totalTime).toFixed(1)}%`]] : [];
    describe(box.label, [...timing, ...box.details]);
  }
  if (names.size && compiled.length && !running.length) {
    add(byID("details"), "p", {}, "No kernel runs for this node: it was folded, is unused, or only changes how memory is read.");
  }
}

function drawArena() {
  const svg = byID("arena"), left = 64, top = 10, width = svg.clientWidth - left - 12, height = svg.clientHeight - top - 24;
  svg.replaceChildren();
  const size = data.blocks.reduce((most, block) => Math.max(most, block.offset + block.bytes), 1);
  const duration = data.blocks.reduce((most, block) => Math.max(most, block.last + 1), 1);
  for (const part of [0, 0.5, 1]) {
    const y = top + height * (1 - part);
    add(svg, "line", {class: "axis", x1: left, x2: left + width, y1: y, y2: y});
    add(svg, "text", {class: "small", x: left - 6, y: y + 3, "text-anchor": "end"}, bytes(size * part));
  }
  add(svg, "text", {class: "small", x: left, y: top + height + 16}, "start of a run");
  add(svg, "text", {class: "small", x: left + width, y: top + height + 16, "text-anchor": "end"}, "end");
  for (const block of data.blocks) {
    block.element = add(svg, "rect", {
      class: block.growing ? "block growing" : "block",
      x: left + width * block.first / duration, width: width * (block.last + 1 - block.first) / duration,
      y: top + height * (1 - (block.offset + block.bytes) / size), height: Math.max(height * block.bytes / size, 1),
    });
    const place = block.growing ? "grows with the input" : `${bytes(block.bytes)} at offset ${block.offset}`;
    add(block.element, "title", {}, `${block.type}, ${place}`);
    block.element.onclick = () => {
      choose(compiled.filter(box => box.steps?.includes(block.step)));
      describe("Buffer", [["type", block.type], ["place", place]]);
    };
  }
}

// Enter moves on to the next match.
let match = 0;
function search(next) {
  const query = byID("search").value.toLowerCase();
  const has = text => query !== "" && text.toLowerCase().includes(query), boxes = [...before.boxes, ...after.boxes];
  const matches = [...new Set([
    ...boxes.filter(box => has(box.label) || has(box.caption)),
    ...boxes.filter(box => box.details.some(detail => has(detail[1]))),
  ])];
  match = next && matches.length ? (match + 1) % matches.length : 0;
  byID("matches").textContent = query ? `${Math.min(match + 1, matches.length)} of ${matches.length}` : "";
  choose(matches.slice(match, match + 1));
}

byID("search").oninput = () => search(false);
byID("search").onkeydown = event => { if (event.key === "Enter") search(true); };
byID("stage").onchange = () => after.show(data.drawings[byID("stage").value]);
for (const row of document.querySelectorAll("tr[data-kernel]")) {
  row.onclick = () => {
    choose(compiled.filter(box => box.steps?.some(step => data.steps[step].kernel === row.dataset.kernel)));
    byID("before").scrollIntoView({block: "nearest"});
  };
}
window.onresize = drawArena;

before.show(data.drawings.original);
if (byID("stage").value) after.show(data.drawings[byID("stage").value]);
drawArena();

// The address may end in #text to search for.
if (location.hash) {
  byID("search").value = new URLSearchParams(`q=${location.hash.slice(1)}`).get("q");
  search(false);
}
