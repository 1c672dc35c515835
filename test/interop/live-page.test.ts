/** The live page in Chromium, on running agents. The states that take seconds to arise are in long/live-page.test.ts. */
import { createSocket } from "node:dgram";
import { writeFileSync } from "node:fs";
import { expect, onTestFinished, test } from "vitest";
import { freePort } from "../../harness/ports.ts";
import { startHowdah } from "../../harness/process.ts";
import {
  avroSink,
  avroSource,
  configFile,
  eventually,
  flow,
  keysOf,
  numbered,
  receiver,
  runConfig,
  send,
} from "../agent/support.ts";
import { useLivePage } from "../support/live-page.ts";

const open = useLivePage();

async function watched(config, { browser = {}, ...options } = {}) {
  const running = await runConfig(config, { monitoring: { port: 0 }, ...options });
  return { ...running, ...(await open(running.agent.monitoringAddress.port, browser)) };
}

const nowhere = async () => avroSink(await freePort());
const roomy = { capacity: 100_000, transactionCapacity: 1000 };

test("the page shows rates, a chart, fill and errors, and keeps names as text", async () => {
  const odd = "<img/src/onerror>";
  const { agent, page, card, shows } = await watched(
    `${flow({ source: { ...avroSource, channels: "c d" }, sink: { type: "null" } })}\na.channels = c d\na.sinks = k ${odd}` +
      keysOf("channels.d", { type: "memory", capacity: 200 }) +
      keysOf(`sinks.${odd}`, { ...(await nowhere()), channel: "d" }),
  );
  await shows("Healthy");
  expect(await page.locator("h2 span").allTextContents()).toEqual(["r", "c", "k", "d", odd]);
  await send(agent, numbered(100));
  await card("sink k").locator(".rate").getByText("10", { exact: true }).waitFor();
  await card("channel d").getByText("holds 100 of 200").waitFor();
  expect(await card("channel d").getByRole("meter").getAttribute("aria-valuenow")).toBe("50");
  await shows("Failing", `sink ${odd}`);
  await card(`sink ${odd}`)
    .getByText(/refused/)
    .waitFor();
  expect(await page.locator("img").count()).toBe(0);

  // The agent keeps the history, so a page that has just been opened has it too.
  await page.reload();
  await card("sink k").getByRole("img", { name: "peak of 20 events/s" }).waitFor();
  await agent.stop({ signal: AbortSignal.abort() });
});

test("events that multiplexing drops are a warning, with their count", async () => {
  const source = { ...avroSource, "selector.type": "multiplexing", "selector.mapping.x": "c" };
  const { agent, shows, lists, health, prometheus } = await watched(flow({ source, sink: { type: "null" } }));
  await send(agent, numbered(42));
  await lists(/^source r · Dropped \(.+\): 42 events in all\.$/);
  await shows("Warning");
  await shows("Dropped", "source r");
  expect(await health()).toMatchObject({
    status: 200,
    degraded: { "source r": "Dropped: 42 events in all." },
  });
  expect(await prometheus()).toContain(
    '{agent="a",kind="source",name="r",state="dropped",level="warning"} 1',
  );
});

test("datagrams that a UDP source drops are a warning, with their count", async () => {
  const source = { type: "netcatudp", bind: "127.0.0.1", port: 0 };
  const { agent, card, prometheus } = await watched(flow({ source, sink: await nowhere() }));
  const socket = createSocket("udp4");
  onTestFinished(() => void socket.close());
  const dropped = async () => Number(/source_event_dropped_total\S+ (\d+)/.exec(await prometheus())[1]);
  while ((await dropped()) === 0) {
    for (let count = 0; count < 3; count++)
      await new Promise((sent) =>
        socket.send(Buffer.alloc(60_000, "x"), agent.addresses.get("r").port, "127.0.0.1", sent),
      );
  }
  await eventually(async () =>
    expect(await card("source r").locator("li[data-level=warning]").allTextContents()).toContainEqual(
      expect.stringMatching(`^Dropped .*: ${await dropped()} events? in all`),
    ),
  );
  await agent.stop({ signal: AbortSignal.abort() });
});

test("the events that a reload loses with a memory channel are shown", async () => {
  const config = flow({ source: avroSource, channel: roomy, sink: await nowhere() });
  const { agent, file, shows, lists, prometheus } = await watched(config, { stopTimeoutMs: 50 });
  await send(agent, numbered(300));
  writeFileSync(file, config.replaceAll("channels.c.", "channels.d.").replace(/= c$/gm, "= d"));
  await agent.reload();
  await lists(/^Lost \(.+\): 300 events of channel c,/);
  await shows("Warning");
  expect(await prometheus()).toContain('howdah_agent_event_lost_total{agent="a"} 300');
});

test("a reload and a stop show, with what they wait for", async () => {
  let release: () => void;
  const sent = await receiver({ before: () => new Promise<void>((resolve) => (release = resolve)) });
  const config = flow({ source: avroSource, sink: avroSink(sent.port) });
  const { agent, file, page, shows, health } = await watched(config);
  await send(agent, ["one"]);
  await eventually(() => expect(release).toBeDefined());
  writeFileSync(file, `${config}\na.sinks.k.batch-size = 7`);
  const reloading = agent.reload();
  await shows("Reloading");
  await page.getByText("Waiting for sink k to deliver the events in hand.").waitFor();
  release();
  await reloading;
  await shows("Healthy");

  await send(agent, numbered(3));
  const stopping = agent.stop();
  await shows("Stopping");
  await page
    .getByText("Waiting for sink k to deliver the events that channel c has only in memory (3).")
    .waitFor();
  expect(await health()).toMatchObject({ status: 503, phase: "stopping" });
  release();
  expect(await stopping).toEqual({ isComplete: true });
  await page.getByText("It was stopping, and answers no more.").waitFor();
});

test("a failed reload and a failing sink are both listed, each with its label", async () => {
  const config = flow({ source: avroSource, sink: await nowhere() });
  const { agent, file, lists, health } = await watched(config);
  await send(agent, ["x"]);
  writeFileSync(file, `${config}\na.channels.c.type = jdbc`);
  await expect(agent.reload()).rejects.toThrow();
  await lists(/^Reload failed \(.+\): .*jdbc/, /^sink k · Failing \(.+\): .*refused/);
  expect(Object.keys((await health()).failing)).toEqual(["agent a", "sink k"]);
  await agent.stop({ signal: AbortSignal.abort() });
});

test("an error that has passed has its age, a command that is over has ended, and a quiet sink is idle", async () => {
  let isDown = true;
  const sent = await receiver({ before: () => (isDown ? Promise.reject(new Error("down")) : undefined) });
  const { card, shows, lists } = await watched(
    `${flow({ source: { type: "exec", command: "echo one" }, sink: avroSink(sent.port) })}\na.channels = c d\na.sinks = k quiet` +
      keysOf("channels.d", { type: "memory" }) +
      keysOf("sinks.quiet", { type: "null", channel: "d" }),
  );
  await shows("Failing", "sink k");
  isDown = false;
  await card("sink k")
    .locator("li[data-level=past]", { hasText: /^Last error \(\d+ s ago\): / })
    .waitFor();
  await shows("Healthy");
  await lists();
  await shows("Ended", "source r");
  await shows("Idle", "sink quiet");
});

/** Twelve sources, some of which feed several channels, six channels and twelve sinks, in every level of health. */
async function largeFlow() {
  const names = (prefix, count) => Array.from({ length: count }, (_, index) => `${prefix}${index}`);
  const [sources, channels, sinks] = [
    names("application-logs-", 12),
    names("c", 6),
    names("to-the-data-lake-", 12),
  ];
  const dropping = { "selector.type": "multiplexing", "selector.mapping.x": "c3" };
  const stamping = { interceptors: "time", "interceptors.time.type": "timestamp" };
  const sourceKeys = (index) => ({
    type: "seq",
    batchSize: 1000,
    totalEvents: index === 0 ? 1_234_567 : 1234,
    channels: (index % 4 === 1 ? [index, index + 1, index + 3] : [index])
      .map((at) => channels[at % 6])
      .join(" "),
    ...(index === 3 && dropping),
    ...(index === 2 && stamping),
  });
  const down = await nowhere();
  return [
    `a.sources = ${sources.join(" ")}\na.channels = ${channels.join(" ")}\na.sinks = ${sinks.join(" ")}`,
    ...sources.map((name, index) => keysOf(`sources.${name}`, sourceKeys(index))),
    ...channels.map((name, index) =>
      keysOf(`channels.${name}`, { ...roomy, type: "memory", capacity: index === 0 ? 10_000 : 100_000_000 }),
    ),
    ...sinks.map((name, index) =>
      keysOf(`sinks.${name}`, {
        ...(index % 6 === 4 ? down : { type: "null", batchSize: 1000 }),
        channel: channels[index % 6],
      }),
    ),
  ].join("");
}

test("when the agent dies, that is plain from anywhere on the page", async () => {
  const port = await freePort();
  await using agent = startHowdah([
    "agent",
    "-n",
    "a",
    "-f",
    configFile(await largeFlow()),
    "--monitor",
    `${port}`,
  ]);
  await agent.printed(/Started/);
  const { page, shows } = await open(port, { viewport: { width: 390, height: 700 } });
  await page.locator("footer").scrollIntoViewIfNeeded();
  await agent.stop("SIGKILL");
  await shows("No answer");
  expect(await page.evaluate(() => scrollY)).toBeGreaterThan(1000);
  const { y, height } = await page.getByRole("alert").getByText("The agent does not answer.").boundingBox();
  expect([y >= 0, y + height < 700]).toEqual([true, true]);
  expect(new Set(await page.locator(".state").allTextContents())).toEqual(new Set(["Unknown"]));
  expect(await page.title()).toBe("No answer · a");
});

test("a large flow is legible on a phone and on a laptop, in light and in dark", async () => {
  const { agent, page, card } = await watched(await largeFlow());
  await card("source application-logs-0").getByText("1,234,567 in all").waitFor();
  await page.locator("#troubles [data-level=failing]").first().waitFor();
  for (const width of [390, 1366]) {
    await page.setViewportSize({ width, height: 800 });
    await page.evaluate(() => new Promise(requestAnimationFrame));
    expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(width);
    expect(await page.evaluate(brokenNumbers)).toEqual([]);
    const { ends, faults } = await page.evaluate(followWires);
    const { nodes } = await (await fetch(`${page.url()}flow`)).json();
    const wiring = nodes.flatMap(({ kind, name, channels }) =>
      channels.map((to) => `${kind} ${name} - channel ${to}`),
    );
    expect([ends.toSorted(), faults]).toEqual([wiring.toSorted(), []]);
    for (const colorScheme of ["light", "dark"]) {
      await page.emulateMedia({ colorScheme });
      expect(await page.evaluate(lowestContrast)).toBeGreaterThanOrEqual(4.5);
    }
  }
  await card("source application-logs-1").hover();
  expect(await page.locator("#wires .traced").count()).toBe(3);
  await agent.stop({ signal: AbortSignal.abort() });
});

/** In the page: the numbers that lie on two lines, or reach out of their card. */
function brokenNumbers() {
  const broken = [];
  const walker = document.createTreeWalker(document.querySelector("main"), NodeFilter.SHOW_TEXT);
  while (walker.nextNode()) {
    const text = walker.currentNode;
    const card = text.parentElement.closest("article").getBoundingClientRect();
    for (const { 0: number, index } of text.data.matchAll(/(?<!\S)\d[\d,]*/g)) {
      const range = new Range();
      range.setStart(text, index);
      range.setEnd(text, index + number.length);
      const boxes = [...range.getClientRects()];
      if (boxes.length > 1 || boxes[0]?.right > card.right) broken.push(number);
    }
  }
  return broken;
}

/** In the page: which cards each wire joins, and where one runs along another, through a card or off the page. */
function followWires() {
  const origin = document.querySelector("#wires").getBoundingClientRect();
  const cards = [...document.querySelectorAll("article")].map((card) => [
    card.id,
    card.getBoundingClientRect(),
  ]);
  const cardAt = ({ x, y }, slack) =>
    cards.find(
      ([, box]) =>
        x > box.left - slack && x < box.right + slack && y > box.top - slack && y < box.bottom + slack,
    )?.[0];
  const wires = [...document.querySelectorAll("#wires .line")].map((path) => {
    const length = path.getTotalLength();
    const steps = Math.ceil(length / 2);
    const points = Array.from({ length: steps + 1 }, (_, step) => {
      const { x, y } = path.getPointAtLength((length * step) / steps);
      return { x: x + origin.left, y: y + origin.top };
    });
    return { points, name: `${cardAt(points[0], 2)} - ${cardAt(points.at(-1), 2)}` };
  });
  const faults = wires.flatMap(({ name, points }, index) => [
    ...(points.some((point) => cardAt(point, -2) || point.x < 2 || point.x > innerWidth - 2)
      ? [`${name} is hidden`]
      : []),
    ...wires.slice(0, index).flatMap((other) => {
      let [stretch, longest] = [0, 0];
      for (const { x, y } of points) {
        stretch = other.points.some((point) => Math.hypot(point.x - x, point.y - y) < 4) ? stretch + 2 : 0;
        longest = Math.max(longest, stretch);
      }
      // A crossing keeps two wires close for 8 pixels, and a little more in a bend.
      return longest > 14 ? [`${name} runs along ${other.name}`] : [];
    }),
  ]);
  return { ends: wires.map(({ name }) => name), faults };
}

/** In the page: the lowest contrast of any text with its background, by the formula of WCAG 2. */
function lowestContrast() {
  function luminance(color) {
    const [red, green, blue] = color
      .match(/[\d.]+/g)
      .map((value) => value / 255)
      .map((value) => (value <= 0.04045 ? value / 12.92 : ((value + 0.055) / 1.055) ** 2.4));
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue + 0.05;
  }
  function background(element) {
    const { backgroundColor } = getComputedStyle(element);
    return backgroundColor === "rgba(0, 0, 0, 0)" ? background(element.parentElement) : backgroundColor;
  }
  const ratios = [...document.querySelectorAll("body *")]
    .filter((element) => [...element.childNodes].some((node) => node instanceof Text && node.data.trim()))
    .map((element) => luminance(getComputedStyle(element).color) / luminance(background(element)));
  return Math.min(...ratios.map((ratio) => Math.max(ratio, 1 / ratio)));
}
