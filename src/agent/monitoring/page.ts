/** The live page. It loads nothing but `flow`, and puts what that gives into the page only as text. */
import { createHash } from "node:crypto";

const STYLE = `
:root { color-scheme: light dark; --line: #8886; --good: #1a8a4a; --poor: #c80; --bad: #d33; font: 15px/1.4 system-ui, sans-serif }
body { margin: 0 auto; max-width: 70rem; padding: 1.5rem }
header { display: flex; flex-wrap: wrap; gap: 0 1rem; align-items: baseline }
nav { margin-left: auto }
h1 { font-size: 1.4rem }
h2 { font-size: .8rem; margin: 0; text-transform: uppercase; letter-spacing: .06em; opacity: .7 }
h3 { font-size: 1rem; margin: 0 }
h3 small, .total { font-weight: normal; opacity: .7 }
main { position: relative; display: grid; grid-template-columns: repeat(3, minmax(0, 1fr)); gap: 6vw }
section { display: flex; flex-direction: column; gap: 1rem }
article { border: 1px solid var(--line); border-left: 4px solid var(--good); border-radius: 6px; padding: .7rem .9rem }
article.degraded { border-left-color: var(--poor) }
article.failing { border-left-color: var(--bad) }
article p { margin: .2rem 0 0; font-variant-numeric: tabular-nums }
article, #status { overflow-wrap: anywhere }
.rate { font-size: 1.25rem }
.error { font-size: .85rem; opacity: .7 }
.failing .error, #status.failing { color: var(--bad); opacity: 1 }
meter { width: 100% }
svg { position: absolute; inset: 0; width: 100%; height: 100%; pointer-events: none }
path { fill: none; stroke: var(--line); stroke-width: 2 }
path.flowing { stroke: var(--good) }
`;

const SCRIPT = `
const $ = (selector, within = document) => within.querySelector(selector);
const number = (value) => Math.round(value).toLocaleString("en-US");
const cards = new Map();
let previousTime;

function draw({ name, time, problem, nodes }) {
  document.title = $("h1").textContent = "howdah agent " + name;
  const failing = nodes.filter((node) => node.isFailing).map((node) => node.kind + " " + node.name);
  const trouble = problem ?? (failing.length > 0 ? "Failing: " + failing.join(", ") : undefined);
  showStatus(trouble ?? (nodes.some((node) => node.degradation) ? "Degraded" : "Healthy"), trouble !== undefined);
  const ids = nodes.map((node) => node.kind + " " + node.name);
  for (const [id, card] of cards) if (!ids.includes(id)) cards.delete(id) && card.remove();
  nodes.forEach((node, index) => drawCard(ids[index], node, (time - previousTime) / 1000));
  $("svg").replaceChildren(...nodes.flatMap((node, index) => node.channels.map((to) => link(node, ids[index], to))));
  previousTime = time;
}

function drawCard(id, node, seconds) {
  if (!cards.has(id)) cards.set(id, $("#" + node.kind).appendChild($("template").content.firstElementChild.cloneNode(true)));
  const card = cards.get(id);
  card.rate = Math.max(0, (node.events - card.events) / seconds) || 0;
  card.events = node.events;
  card.classList.toggle("failing", node.isFailing);
  card.classList.toggle("degraded", Boolean(node.degradation));
  $("h3 span", card).textContent = node.name;
  $("h3 small", card).textContent = node.type;
  $(".rate", card).textContent = number(card.rate) + " events/s";
  $(".total", card).textContent =
    node.kind === "channel" ? "holds " + number(node.size) + " of " + number(node.capacity) : number(node.events) + " in all";
  Object.assign($("meter", card), { hidden: node.kind !== "channel", value: node.size / node.capacity || 0 });
  const { time, message } = node.lastError ?? {};
  const error = message ? new Date(time).toLocaleString() + ": " + message : "";
  $(".error", card).textContent = (!node.isFailing && node.degradation) || error;
}

function link(node, id, channel) {
  const ends = [cards.get(id), cards.get("channel " + channel)];
  const [from, to] = node.kind === "source" ? ends : ends.reverse();
  const [x1, x2] = [from.offsetLeft + from.offsetWidth, to.offsetLeft];
  const [y1, y2] = [from, to].map((card) => card.offsetTop + card.offsetHeight / 2);
  const path = document.createElementNS($("svg").namespaceURI, "path");
  path.setAttribute("d", ["M", x1, y1, "C", (x1 + x2) / 2, y1, (x1 + x2) / 2, y2, x2, y2].join(" "));
  path.classList.toggle("flowing", cards.get(id).rate > 0);
  return path;
}

function showStatus(text, isFailing) {
  $("#status").textContent = text;
  $("#status").classList.toggle("failing", isFailing);
}

async function poll() {
  const flow = await fetch("flow", { signal: AbortSignal.timeout(5000) }).then((answer) => answer.json()).catch(() => {});
  setTimeout(poll, 1000);
  if (flow) draw(flow);
  else showStatus("The agent does not answer. These figures are its last.", true);
}
poll();
`;

export const PAGE: string = `<!doctype html>
<html lang="en">
<meta name="viewport" content="width=device-width">
<title>howdah</title>
<style>${STYLE}</style>
<header>
  <h1>howdah</h1><span id="status" role="status"></span>
  <nav><a href="metrics">metrics</a> · <a href="prometheus">prometheus</a> · <a href="health">health</a></nav>
</header>
<main>
  <svg aria-hidden="true"></svg>
  <section id="source"><h2>Sources</h2></section>
  <section id="channel"><h2>Channels</h2></section>
  <section id="sink"><h2>Sinks</h2></section>
</main>
<template><article>
  <h3><span></span> <small></small></h3><p class="rate"></p><p class="total"></p>
  <meter aria-label="fill" low="0.6" high="0.9" optimum="0"></meter><p class="error"></p>
</article></template>
<script>${SCRIPT}</script>
`;

const hashOf = (text: string): string => `'sha256-${createHash("sha256").update(text).digest("base64")}'`;

export const PAGE_POLICY: string = `default-src 'none'; connect-src 'self'; style-src ${hashOf(STYLE)}; script-src ${hashOf(SCRIPT)}`;
