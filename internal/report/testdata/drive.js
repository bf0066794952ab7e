// Uses the page as a reader would, and leaves what it saw in an element for page_test.go.
"use strict";
{
  const all = selector => [...document.querySelectorAll(selector)];
  const click = element => element.dispatchEvent(new MouseEvent("click", {bubbles: true}));
  const chosen = pane => all(`#${pane} .box.chosen`).map(box => box.querySelector("text").textContent);
  const seen = {Original: all("#before .box").length, Blocks: all("#arena .block").length, Injected: all("img, iframe").length};

  click(all("#before .box").findLast(box => box.textContent.startsWith("Tanh")));
  seen.Kernels = chosen("after");
  seen.KernelRows = all("#kernels tr.chosen .kernel").map(cell => cell.textContent);
  seen.Details = byID("details").textContent;

  click(document.querySelector("#after .box.chosen"));
  seen.Fused = chosen("before");

  byID("stage").value = "optimized";
  byID("stage").dispatchEvent(new Event("change"));
  seen.Optimized = all("#after .box").length;

  byID("search").value = "tanh";
  byID("search").dispatchEvent(new Event("input"));
  seen.Matches = byID("matches").textContent;

  add(document.body, "output", {}, JSON.stringify(seen));
}
