"use strict";
// Draws one tree at a time, from left to right. The address says what is shown: #tree-T-N marks
// node N of tree T, and #from-T-N starts the drawing there. Names only ever become text nodes.

const COMPARISONS = [["≤", ">"], ["<", "≥"], ["in", "not in"], ["not in", "in"]];
const MIN_COLUMN = 190, MAX_COLUMN = 300, BEND = 44, END_LABEL = 110;  // pixels
const FULL_WIDTH = 40, LABEL_ROOM = 36, CHARACTER = 5.9;
const MAX_ENDS = 12, MAX_CRUMBS = 6;

const data = JSON.parse(document.getElementById("data").textContent);
const byId = (id) => document.getElementById(id);
const count = (n) => n.toLocaleString("en-US");
const series = data.reference ? ["reference", "rows"] : ["rows"];
const roots = readTrees();
let shownTree;

// The nodes come in preorder, so the stack holds the splits that still lack a child.
function readTrees() {
  const found = [], waiting = [], moved = new Set(data.moved);
  let leaves = 0;
  data.shape.forEach((shape, i) => {
    const parent = waiting.at(-1);
    const node = {
      parent, shape, children: [], number: data.number[i], moved: moved.has(i),
      tree: parent ? parent.tree : data.trees[found.length],
      rows: data.rows[i], reference: data.reference?.[i],
      value: shape === -1 ? data.values?.[leaves++] : undefined,
    };
    if (!parent) found.push(node);
    else if (parent.children.push(node) === 2) waiting.pop();
    if (shape >= 0) waiting.push(node);
  });
  return found;
}

function add(parent, tag, attributes = {}, text = undefined) {
  const element = document.createElementNS(parent.namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  if (text !== undefined) element.textContent = text;
  return parent.appendChild(element);
}

function below(top) {
  const nodes = [top];
  for (const node of nodes) nodes.push(...node.children);
  return nodes;
}

function pathTo(node) {
  const path = [];
  for (; node; node = node.parent) path.push(node);
  return path.reverse();
}

const share = (node, name) => node[name] / (roots[0][name] || 1);
const traffic = (node) => Math.max(...series.map((name) => share(node, name)));
const startAt = (node) => `#from-${node.tree}-${node.number}`;
const clipped = (text, room) => (text.length <= room ? text : `${text.slice(0, room - 1)}…`);

function percent(fraction) {
  if (fraction > 0 && fraction < 0.001) return "<0.1%";
  if (fraction > 0.999 && fraction < 1) return ">99.9%";
  return `${Number((100 * fraction).toFixed(1))}%`;
}

// The condition on the branch into `node`.
function condition(node) {
  if (!node.parent) return { name: "all rows", test: "", missing: false };
  const [feature, comparison, operand, missingLeft] = data.tests[node.parent.shape];
  const side = node.parent.children.indexOf(node);
  const test = ` ${COMPARISONS[comparison][side]} ${operand}`;
  return { name: data.names[feature], test, missing: side !== missingLeft };
}

// A long name gives way before the test does.
function label(node, room = Infinity) {
  const { name, test } = condition(node);
  return clipped(clipped(name, Math.max(room - test.length, Math.floor(room / 2))) + test, room);
}

// Opens the path to `target`, and then the busiest splits, for as long as they fit.
function chooseOpen(top, target, levels) {
  const needed = new Set(pathTo(target)), open = new Set(), ends = [top];
  const urgency = (node) => traffic(node) + needed.has(node) * 2;
  top.level = 0;
  while (ends.length < MAX_ENDS) {
    const closed = ends.filter((node) => node.children.length && node.level < levels);
    if (!closed.length) break;
    const node = closed.reduce((best, other) => (urgency(other) > urgency(best) ? other : best));
    open.add(node);
    node.children.forEach((child) => { child.level = node.level + 1; });
    ends.splice(ends.indexOf(node), 1, ...node.children);
  }
  return { open, ends };
}

// Sets each node's `y`, the line between its two ribbons, and returns the height of them all.
function arrange(open, ends, thickness) {
  let height = 4;
  for (const node of ends) {
    node.y = height + LABEL_ROOM / 2 + thickness(node, "reference");
    height = node.y + thickness(node, "rows") + LABEL_ROOM / 2;
  }
  for (const node of [...open].reverse()) node.y = (node.children[0].y + node.children[1].y) / 2;
  return height + 4;
}

function bend(x0, y0, x1, y1) {
  const middle = (x0 + x1) / 2;
  return `C${middle},${y0} ${middle},${y1} ${x1},${y1}`;
}

// The reference runs above a node's line and the current rows below; each forks as its rows do.
function drawRibbons(group, node, from, x0, x1, thickness) {
  const upperEdge = (at, name) => at.y - (name === "reference" ? thickness(at, name) : 0);
  const straight = node === from ? x0 : x0 + BEND;
  for (const name of series) {
    const width = thickness(node, name), end = upperEdge(node, name);
    const spare = node === from.children[1] ? thickness(from, name) - width : 0;
    const start = upperEdge(from, name) + spare;
    const upper = `M${x0},${start} ${bend(x0, start, straight, end)} H${x1 + 0.6}`;  // no seam
    const lower = `v${width} H${straight} ${bend(straight, end + width, x0, start + width)} Z`;
    if (width) {
      const look = name === "rows" ? "current" : name;
      add(group, "path", { class: look, d: `${upper} ${lower}`, "data-width": width });
    } else if (name === "rows") {
      add(group, "path", { class: "dead", d: upper, transform: "translate(0 1.5)" });
    }
  }
}

function drawLabels(group, node, x0, x1, thickness) {
  const shares = series.map((name) => percent(share(node, name))).join(" → ");
  const place = (y, look) => ({ x: x1 - 6, y, class: look, "text-anchor": "end" });
  const room = Math.floor((x1 - x0) / CHARACTER);
  add(group, "text", place(node.y - thickness(node, "reference") - 4, "test"), label(node, room));
  const look = node.parent?.moved ? "moved" : "share";
  add(group, "text", place(node.y + thickness(node, "rows") + 12, look), shares);
  const lines = [label(node) + (condition(node).missing ? " or missing" : "")];
  lines.push(`node ${node.number}: ${count(node.rows)} rows`);
  if (data.reference) lines.push(`reference: ${count(node.reference)} rows`);
  add(group, "title", {}, lines.join("\n"));
}

function drawEnd(group, node, x) {
  const place = { x: x + 8, y: node.y + 4, class: "end" };
  if (node.shape === -1) return add(group, "text", place, `leaf ${node.value ?? ""}`);
  const leaves = below(node).reduce((sum, end) => sum - Math.min(end.shape, 0), 0);
  if (!node.children.length) return add(group, "text", place, `${count(leaves)} leaves, cut`);
  const link = add(group, "a", { href: startAt(node) });
  return add(link, "text", { ...place, class: "fold" }, `${count(leaves)} leaves ›`);
}

function draw(top, target, levels, width) {
  const { open, ends } = chooseOpen(top, target, levels);
  const scale = (FULL_WIDTH * (data.reference ? 1 : 1.4)) / (traffic(top) || 1);
  const thickness = (node, name) => (node[name] ? Math.max(1, scale * share(node, name)) : 0);
  const stub = top.parent ? MIN_COLUMN - BEND : 90;
  const deepest = Math.max(1, ...ends.map((node) => node.level));
  const column = Math.max(MIN_COLUMN, Math.min(MAX_COLUMN, (width - stub - END_LABEL) / deepest));
  const drawing = byId("drawing");
  drawing.replaceChildren();
  drawing.setAttribute("width", stub + column * deepest + END_LABEL);
  drawing.setAttribute("height", arrange(open, ends, thickness));
  const ribbons = add(drawing, "g");
  for (const node of [...open, ...ends]) {
    const x1 = stub + column * node.level, x0 = node === top ? 0 : x1 - column;
    const labelFrom = node === top ? 0 : x0 + BEND - 8;
    const ribbon = add(ribbons, "g", { "data-node": node.number });
    drawRibbons(ribbon, node, node === top ? top : node.parent, x0, x1, thickness);
    const group = add(drawing, "g");
    drawLabels(group, node, labelFrom, x1, thickness);
    if (!open.has(node)) drawEnd(group, node, x1);
    if (node === target) {
      const y = node.y - thickness(node, "reference") - 17;
      const height = node.y + thickness(node, "rows") + 17 - y;
      add(group, "rect", { class: "target", x: labelFrom + 1, y, width: x1 - labelFrom, height, rx: 5 });
    }
  }
}

function drawPath(top) {
  const path = top.parent ? pathTo(top) : [], nav = byId("path");
  nav.replaceChildren();
  path.forEach((node, depth) => {
    const hidden = path.length - MAX_CRUMBS - 1;
    if (depth === 1 && hidden > 0) nav.append(` › ${count(hidden)} more`);
    if (depth > 0 && depth <= hidden) return;
    if (depth) nav.append(" › ");
    add(nav, "a", { href: startAt(node) }, label(node, 60));
  });
}

function show() {
  const [, how, tree, number] = /^#(tree|from)-(\d+)-(\d+)$/.exec(location.hash) ?? [];
  const asked = data.trees.indexOf(Number(tree));
  shownTree = asked >= 0 ? asked : data.treeEffect.indexOf(Math.max(...data.treeEffect));
  const root = roots[shownTree];
  const node = below(root).find((other) => other.number === Number(number)) ?? root;
  const width = byId("drawing").parentElement.clientWidth;
  const levels = Math.max(2, Math.floor((width - MIN_COLUMN + BEND - END_LABEL) / MIN_COLUMN));
  const target = how === "tree" ? node : undefined, path = pathTo(node);
  const top = target ? path[Math.max(0, path.length - levels - !node.children.length)] : node;
  draw(top, target, levels, width);
  drawPath(top);
  byId("choice").selectedIndex = shownTree;
  byId("previous").disabled = shownTree === 0;
  byId("next").disabled = shownTree === roots.length - 1;
  [...byId("strip").children].forEach((cell, i) => cell.classList.toggle("chosen", i === shownTree));
  return target;
}

function follow() {
  if (show()) byId("trees").scrollIntoView();
}

function setUp() {
  const hottest = Math.max(0.1, ...data.treeEffect);
  roots.forEach((root, i) => {
    const visited = data.treeLeavesVisited[i], leaves = data.treeLeaves[i];
    const moved = data.reference ? ` · moved ${data.treeEffect[i].toFixed(3)}` : "";
    const title = `Tree ${root.tree}${moved} · ${count(visited)} of ${count(leaves)} leaves visited`;
    const heat = data.reference ? data.treeEffect[i] / hottest : 1 - visited / leaves;
    add(byId("choice"), "option", {}, title);
    const cell = add(byId("strip"), "a", { href: startAt(root), title, tabindex: -1 });
    cell.style.setProperty("--heat", `${100 * heat}%`);
  });
  const notes = [
    roots.length < data.nTrees ? `${count(roots.length)} of ${count(data.nTrees)} trees are here.` : "",
    `One square per tree, shaded by ${data.reference ? "how far it moved" : "its unvisited leaves"}.`,
    "The width of a branch is its share of the rows.",
    data.shape.some((shape) => shape < -1) ? "Quiet subtrees are cut, to keep this page small." : "",
  ];
  byId("about-strip").textContent = notes.join(" ");
  if (!data.reference) document.querySelector(".key.reference").remove();
  const go = (i) => { location.hash = startAt(roots[i]); };
  byId("choice").onchange = (event) => go(event.target.selectedIndex);
  byId("previous").onclick = () => go(shownTree - 1);
  byId("next").onclick = () => go(shownTree + 1);
  // A second click on a link changes no address, but should still lead to the tree.
  document.onclick = (event) => { if (event.target.closest("td a")?.hash === location.hash) follow(); };
  window.onhashchange = follow;
  window.onresize = show;
  follow();
}

setUp();
