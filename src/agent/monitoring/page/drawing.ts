/** The page's script, which lays out an `AgentStatus`. Each channel has a row, with its sources and its sinks. */
export const DRAWING = `
const $ = (selector, within = document) => within.querySelector(selector);
const copyOf = (template) => $(template).content.firstElementChild.cloneNode(true);
const idOf = ({ kind, name }) => kind + " " + name;
const main = $("main");
const MAX_TROUBLES = 6;
let cards = new Map();
let wires = [];
let hues = new Map();
let layout;
let geometry;
let last;

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** Leaves alone what has not changed, so that its text can be selected and copied. */
function fill(parent, children) {
  const isSame = (child, index) => child.isEqualNode(parent.childNodes[index]);
  if (children.length !== parent.childNodes.length) parent.replaceChildren(...children);
  else children.forEach((child, index) => isSame(child, index) || patch(parent.childNodes[index], child));
}

function patch(old, fresh) {
  if (old.hasChildNodes() && old.cloneNode().isEqualNode(fresh.cloneNode())) fill(old, [...fresh.childNodes]);
  else old.replaceWith(fresh);
}

const write = (parent, text) => fill(parent, [new Text(text)]);

/** A line may break anywhere in a long name, and nowhere in a number. */
const textOf = (text) =>
  text.split(/(?<!\\S)(\\d[\\d,.]{0,18}(?: (?:s|min|h|days|[kMGT]?B)\\b)?)/).map((part, index) =>
    index % 2 ? element("span", { className: "whole" }, part) : part,
  );

const factOf = (fact) => element("span", {}, ...textOf(fact));

function remarkOf({ label, level, message, age }, ...subject) {
  const when = age ? [" ", element("time", {}, "(" + age + ")")] : [];
  const item = element("li", {}, ...subject, element("b", {}, label), ...when, ": ", element("span", {}, ...textOf(message)));
  item.dataset.level = level;
  return item;
}

function draw(agent) {
  const { name, label, level, facts, remarks, nodes } = agent;
  write($("h1 span"), name);
  showStatus(label, level, name);
  fill($("header .facts"), facts.map(factOf));
  arrange(nodes);
  for (const node of nodes) drawCard(cards.get(idOf(node)), node);
  const troubles = ["failing", "warning"].flatMap((level) =>
    nodes.flatMap((node) =>
      node.remarks
        .filter((remark) => remark.level === level)
        .map((remark) => remarkOf(remark, element("a", { href: "#" + encodeURIComponent(idOf(node)) }, idOf(node)), " · ")),
    ),
  );
  const more = troubles.splice(MAX_TROUBLES).length;
  if (more > 0) troubles.push(element("li", {}, "There are " + more + " more below."));
  fill($("#troubles"), [...remarks.map((remark) => remarkOf(remark)), ...troubles]);
  drawWires();
}

function showStatus(label, level, name = "howdah") {
  document.title = label + " · " + name;
  $("#status").dataset.level = level;
  write($("#status"), label);
}

/** Builds the rows anew when the flow has changed. A source stands in the row of its first channel. */
function arrange(nodes) {
  const wiring = JSON.stringify(nodes.map((node) => [idOf(node), node.channels]));
  if (wiring === layout) return;
  layout = wiring;
  const channels = nodes.filter(({ kind }) => kind === "channel");
  const rows = new Map(channels.map(({ name }) => [name, copyOf("#row")]));
  hues = new Map(channels.map(({ name }, index) => [name, "var(--c" + (index % 6) + ")"]));
  cards = new Map();
  for (const node of nodes) {
    const [card, channel] = [copyOf("#card"), node.channels[0] ?? node.name];
    card.id = idOf(node);
    card.style.setProperty("--hue", hues.get(channel));
    $("." + node.kind + "s", rows.get(channel)).append(card);
    cards.set(card.id, card);
  }
  main.replaceChildren($("#wires"), ...rows.values());
  wires = nodes.flatMap((node) =>
    node.channels.map((name) => ({
      card: cards.get(idOf(node)),
      channel: cards.get("channel " + name),
      isSource: node.kind === "source",
      hue: hues.get(name),
    })),
  );
  geometry = undefined;
}

function drawCard(card, node) {
  card.dataset.level = node.level;
  card.isFlowing = Number.parseFloat(node.rate) > 0;
  write($("h2 span", card), node.name);
  write($("h2 small", card), node.type + " " + node.kind);
  write($(".state", card), node.label);
  write($(".rate b", card), node.rate);
  drawChart($(".chart", card), node.chart);
  Object.assign($(".fill", card), { hidden: node.kind !== "channel", ariaValueNow: 100 * (node.fill ?? 0) });
  $(".fill i", card).style.width = Math.min(100 * (node.fill ?? 0), 100) + "%";
  const links = node.channels.map((name) => {
    const link = element("span", { className: "to" }, (node.kind === "source" ? "to " : "from ") + name);
    link.style.setProperty("--hue", hues.get(name));
    return link;
  });
  fill($(".facts", card), [...links, ...node.facts.map(factOf)]);
  fill(
    $(".interceptors", card),
    node.interceptors.map(({ name, type, facts }) =>
      element("li", { className: "facts" }, element("span", {}, element("b", {}, name), " " + type), ...facts.map(factOf)),
    ),
  );
  fill($(".remarks", card), node.remarks.map((remark) => remarkOf(remark)));
}

function drawChart(chart, rates) {
  const peak = Math.max(...rates);
  const points = rates.map((rate, index) => index + "," + (20 - (20 * rate) / (peak || 1)).toFixed(1)).join(" ");
  $("polyline", chart).setAttribute("points", points);
  $("polygon", chart).setAttribute("points", "0,20 " + points + " 59,20");
  write($("title", chart), "The last 5 minutes, with a peak of " + peak.toLocaleString("en-US") + " events/s");
}

function drawWires() {
  const measure = () => JSON.stringify(Array.from(cards.values(), boxOf));
  if (geometry !== measure()) {
    routeWires(main, wires);
    geometry = measure();
    $("#wires").replaceChildren(...wires.map(shapeOf));
    trace();
  }
  for (const { shape, card } of wires) shape.classList.toggle("still", !card.isFlowing);
}

/** The casing lies under the line, and opens a gap in each wire that it crosses. */
function shapeOf(wire) {
  const shape = (tag) => document.createElementNS($("#wires").namespaceURI, tag);
  wire.shape = shape("g");
  wire.shape.style.setProperty("--hue", wire.hue);
  for (const name of ["casing", "line"]) {
    const path = wire.shape.appendChild(shape("path"));
    path.setAttribute("class", name);
    path.setAttribute("d", wire.path);
  }
  return wire.shape;
}

function trace() {
  const chosen = $("article:hover") ?? $("article:focus");
  const traced = wires.filter(({ card, channel }) => card === chosen || channel === chosen);
  for (const each of main.querySelectorAll(".traced")) each.classList.remove("traced");
  for (const { shape, card, channel } of traced) for (const each of [shape, card, channel]) each.classList.add("traced");
}

/** No card may go on saying that events flow. */
function showSilence() {
  const stopped = last?.agent.label === "Stopping" ? "It was stopping, and answers no more." : "The agent does not answer.";
  showStatus("No answer", "failing", last?.agent.name);
  write($("#silence"), stopped + (last ? " These figures are from " + last.time.toLocaleString() + "." : ""));
  for (const card of cards.values()) {
    Object.assign(card, { isFlowing: false }).dataset.level = "note";
    write($(".state", card), "Unknown");
    write($(".rate b", card), "–");
  }
  drawWires();
}

async function poll() {
  const agent = await fetch("flow", { signal: AbortSignal.timeout(3000) }).then((answer) => answer.json()).catch(() => {});
  setTimeout(poll, 1000);
  document.body.classList.toggle("silent", !agent);
  if (!agent) return showSilence();
  last = { agent, time: new Date() };
  $("#silence").replaceChildren();
  draw(agent);
}

for (const type of ["pointerover", "pointerleave", "focusin", "focusout"]) main.addEventListener(type, trace);
addEventListener("resize", drawWires);
poll();
`;
