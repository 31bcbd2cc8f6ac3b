// Tooltips, and bringing out one method. A [data-tip] holds a line for each value, with a tab
// after the value's name, and lies within the [data-method] that it is about.
const REACH = 24; // pixels from the pointer to a point
const MOST_AT_ONE_PLACE = 4;
const tooltip = document.getElementById("tip");
const MARKS = JSON.parse(tooltip.dataset.marks);
let pointed = [];

const methodOf = (node) => node.closest("[data-method]")?.dataset.method;

function made(tag, ...content) {
  const node = document.createElement(tag);
  node.append(...content); // strings stay text
  return node;
}

// These methods stand out, with any that a click on the legend has pinned.
function bringOut(figure, methods) {
  const pinned = [...figure.querySelectorAll("[aria-pressed=true]")].map(methodOf);
  const lit = new Set([...pinned, ...methods]);
  figure.classList.toggle("has-lit", lit.size > 0);
  for (const node of figure.querySelectorAll("[data-method]")) {
    node.classList.toggle("lit", lit.has(node.dataset.method));
  }
}

// The heading of its panel, unless all the panels are of one case.
function caseOf(tip) {
  const above = tip.closest(".panels").previousElementSibling;
  return (above.matches(".case") ? above : tip.closest(".panel").firstElementChild).textContent;
}

function described(tip) {
  const pairs = tip.dataset.tip.split("\n").filter(Boolean).map((line) => line.split("\t"));
  const list = made("dl", ...pairs.flatMap(([name, value]) => [made("dt", name), made("dd", value)]));
  const numbers = pairs.map((pair) => pair[1]).filter((value) => /^[~≥]?(vacuous|[-\d.,e+]+)[†*]*$/.test(value));
  const marks = Object.keys(MARKS).filter((mark) => numbers.join().includes(mark));
  const meanings = marks.map((mark) => made("p", made("small", `${mark} ${MARKS[mark]}`)));
  return [made("p", made("strong", methodOf(tip))), list, ...meanings];
}

// Show these tips, all of one panel, beside a place in the window. None hides the tooltip.
function point(tips, x, y) {
  if (tips.length !== pointed.length || tips[0] !== pointed[0]) {
    for (const tip of pointed) tip.classList.remove("pointed");
    if (pointed.length) bringOut(pointed[0].closest("figure"), []);
    pointed = tips;
    tooltip.hidden = !tips.length;
    if (!tips.length) return;
    for (const tip of tips) tip.classList.add("pointed");
    bringOut(tips[0].closest("figure"), tips.map(methodOf));
    const others = tips.slice(MOST_AT_ONE_PLACE).map(methodOf).join(", ");
    tooltip.replaceChildren(
      made("p", made("small", caseOf(tips[0]))),
      ...tips.slice(0, MOST_AT_ONE_PLACE).flatMap(described),
      others && made("p", `Also here: ${others}`),
    );
  }
  const { clientWidth, clientHeight } = document.documentElement;
  const beside = (at, size, room) => Math.max(4, at + 16 + size < room ? at + 16 : at - 16 - size);
  tooltip.style.left = `${beside(x, tooltip.offsetWidth, clientWidth)}px`;
  tooltip.style.top = `${beside(y, tooltip.offsetHeight, clientHeight)}px`;
}

// The box that the pointer is in, or else the nearest point and any that it hides.
function tipsAt(svg, x, y) {
  const frame = svg.getBoundingClientRect();
  const [across, down] = [x - frame.left, y - frame.top];
  for (const box of svg.querySelectorAll("rect[data-tip]")) {
    const { x: left, y: top, width, height } = box.getBBox();
    if (left <= across && across <= left + width && top <= down && down <= top + height) return [box];
  }
  const distance = (tip, x, y) => Math.hypot(tip.cx.baseVal.value - x, tip.cy.baseVal.value - y);
  const near = [...svg.querySelectorAll("circle[data-tip]")].filter((tip) => distance(tip, across, down) < REACH);
  near.sort((a, b) => distance(a, across, down) - distance(b, across, down));
  return near.filter((tip) => distance(tip, near[0].cx.baseVal.value, near[0].cy.baseVal.value) < 1.5);
}

function pointAt(tip) {
  const { left, right, top, bottom } = tip.getBoundingClientRect();
  point(bottom > 0 && top < innerHeight ? [tip] : [], (left + right) / 2, bottom);
}

function step(svg, event) {
  if (event.key === "Escape") return point([]);
  const stride = { ArrowRight: 1, ArrowDown: 1, ArrowLeft: -1, ArrowUp: -1 }[event.key];
  const tips = [...svg.querySelectorAll("[data-tip]")];
  if (!stride || !tips.length) return;
  event.preventDefault();
  const now = tips.indexOf(pointed[0]);
  const tip = tips.at(now < 0 ? Math.min(stride, 0) : (now + stride) % tips.length);
  tip.scrollIntoView({ block: "nearest", inline: "nearest" });
  pointAt(tip);
}

for (const svg of document.querySelectorAll(".axes > svg")) {
  const follow = ({ clientX, clientY }) => point(tipsAt(svg, clientX, clientY), clientX, clientY);
  svg.addEventListener("pointermove", follow);
  svg.addEventListener("click", follow); // a finger does not hover
  svg.addEventListener("mouseleave", () => point([]));
  svg.addEventListener("blur", () => point([]));
  svg.addEventListener("keydown", (event) => step(svg, event));
}
// The tooltip is fixed in the window, so it must follow its point.
addEventListener("scroll", () => pointed.length && pointAt(pointed[0]), true);

for (const button of document.querySelectorAll(".legend button")) {
  const figure = button.closest("figure");
  button.addEventListener("pointerenter", () => bringOut(figure, [methodOf(button)]));
  button.addEventListener("pointerleave", () => bringOut(figure, []));
  button.addEventListener("click", () => {
    button.setAttribute("aria-pressed", button.getAttribute("aria-pressed") !== "true");
    bringOut(figure, []);
  });
}
