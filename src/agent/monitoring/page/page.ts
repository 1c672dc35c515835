/** The live page. It loads nothing but `flow`, and puts what that gives into the page only as text. */
import { createHash } from "node:crypto";
import { DRAWING } from "./drawing.ts";
import { STYLE } from "./style.ts";
import { WIRES } from "./wires.ts";

const SCRIPT = WIRES + DRAWING;

export const PAGE: string = `<!doctype html>
<html lang="en">
<meta name="viewport" content="width=device-width">
<title>howdah</title>
<style>${STYLE}</style>
<header>
  <div>
    <h1><small>howdah</small> <span></span></h1>
    <strong id="status" role="status"></strong>
    <span class="facts"></span>
    <nav><a href="metrics">metrics</a> <a href="prometheus">prometheus</a> <a href="health">health</a></nav>
    <p id="silence" role="alert"></p>
  </div>
</header>
<ul id="troubles" class="remarks"></ul>
<div id="headings" aria-hidden="true"><span>Sources</span><span>Channels</span><span>Sinks</span></div>
<main><svg id="wires" aria-hidden="true"></svg></main>
<footer>Rates cover the last 10 seconds, and charts the last 5 minutes. A thick wire carries events. Point at a component, or touch it, to trace its wires.</footer>
<template id="row"><section><div class="sources"></div><div class="channels"></div><div class="sinks"></div></section></template>
<template id="card"><article tabindex="0">
  <div class="title"><h2><span></span> <small></small></h2><strong class="state"></strong></div>
  <div class="pace">
    <p class="rate"><b></b> events/s</p>
    <svg class="chart" viewBox="0 0 59 20" preserveAspectRatio="none" role="img"><title></title><polygon/><polyline/></svg>
  </div>
  <div class="fill" role="meter" aria-label="fill"><i></i></div>
  <p class="facts"></p>
  <ul class="interceptors"></ul>
  <ul class="remarks"></ul>
</article></template>
<script>${SCRIPT}</script>
`;

const hashOf = (text: string): string => `'sha256-${createHash("sha256").update(text).digest("base64")}'`;

export const PAGE_POLICY: string = `default-src 'none'; connect-src 'self'; style-src ${hashOf(STYLE)}; script-src ${hashOf(SCRIPT)}`;
