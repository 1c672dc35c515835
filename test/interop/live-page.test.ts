import { chromium } from "playwright-core";
import { expect, onTestFinished, test } from "vitest";
import { freePort } from "../../harness/ports.ts";
import {
  avroSink,
  avroSource,
  eventually,
  flow,
  keysOf,
  numbered,
  receiver,
  runConfig,
  send,
} from "../agent/support.ts";

test("the live page draws the flow with rates, fill and errors, and keeps names as text", async () => {
  const sent = await receiver();
  const odd = "<img/src/onerror>";
  const { agent } = await runConfig(
    `${flow({ source: { ...avroSource, channels: "c d" }, sink: avroSink(sent.port) })}\na.channels = c d\na.sinks = k ${odd}` +
      keysOf("channels.d", { type: "memory", capacity: 100_000 }) +
      keysOf(`sinks.${odd}`, { ...avroSink(await freePort()), channel: "d" }),
    { monitoring: { port: 0 } },
  );
  const browser = await chromium.launch({
    executablePath: process.env.CHROMIUM ?? "/usr/bin/chromium",
    args: ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
  });
  onTestFinished(() => browser.close());
  const page = await browser.newPage();
  const errors = [];
  page.on("pageerror", (error) => errors.push(error));
  await page.goto(`http://127.0.0.1:${agent.monitoringAddress.port}/`);
  const card = (kind, index) => page.locator(`#${kind} article`).nth(index);
  await page.getByText("Healthy").waitFor();
  expect(await page.locator("h3 span").allTextContents()).toEqual(["r", "c", "d", "k", odd]);
  expect(await page.locator("svg path").count()).toBe(4);

  let count = 0;
  await eventually(async () => {
    await send(agent, numbered(10));
    count += 10;
    expect(await card("sink", 0).locator(".rate").textContent()).toMatch(/^[1-9][\d,]* events\/s$/);
  });
  await card("channel", 1)
    .getByText(`holds ${count.toLocaleString("en-US")} of 100,000`)
    .waitFor();
  expect(
    await card("channel", 1)
      .locator("meter")
      .evaluate((meter) => meter.value),
  ).toBe(count / 100_000);
  await card("sink", 1)
    .getByText(/refused/)
    .waitFor();
  expect(await page.locator("#status").textContent()).toBe(`Failing: sink ${odd}`);
  expect([await page.locator("img").count(), errors]).toEqual([0, []]);

  await agent.stop({ signal: AbortSignal.abort() });
  await page.getByText("The agent does not answer").waitFor();
});
