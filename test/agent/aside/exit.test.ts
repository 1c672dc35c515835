import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { recordsIn } from "../../support/aside.ts";
import { tempDir } from "../../support/temp.ts";
import { avroSink, avroSource, eventually, flow, numbered, receiver, runConfig, send } from "../support.ts";
import { bodiesOf, failingOn, fileChannelIn, intercepting, moduleFile } from "./support.ts";

test("a module that throws on one event of 200 costs that one, which only its owner can read", async () => {
  const [next, dir] = [await receiver(), tempDir()];
  const { agent, troubles } = await runConfig(
    flow({ source: avroSource, channel: fileChannelIn(dir), sink: avroSink(next.port) }) +
      intercepting({ tag: { type: "static" }, mask: { type: failingOn(/4111/) } }),
  );
  const lines = numbered(200).with(77, "card 4111222233334444");
  await send(agent, lines.slice(0, 100));
  await send(agent, lines.slice(100));
  await eventually(() => expect(next.bodies()).toEqual(lines.toSpliced(77, 1)));
  const folder = join(dir, "aside");
  expect(recordsIn(folder)).toMatchObject([
    {
      event: { headers: new Map([["key", "value"]]), body: Buffer.from(lines[77]) },
      reason: { code: "ERR_MODULE_FAILED", message: expect.stringContaining("Unable to mask card 4111") },
      component: { kind: "interceptor", name: "mask", source: "r", passed: ["tag"] },
    },
  ]);
  const modes = [folder, join(folder, readdirSync(folder)[0])].map((path) => statSync(path).mode & 0o777);
  expect(modes).toEqual([0o700, 0o600]);
  expect(troubles()).toEqual([expect.stringMatching(/module\.mjs failed on the event: Unable to mask … …/)]);
});

test("a sink module rejects an event, and the rest of its batch is delivered once", async () => {
  const dir = tempDir();
  const type = moduleFile(`export default ({ log }) => ({
    deliver(events, { reject }) {
      for (const event of events) String(event.body) === "bad" ? reject(event, "No.") : log("got " + event.body);
    },
  });`);
  const { agent, log } = await runConfig(
    flow({ source: avroSource, channel: fileChannelIn(dir), sink: { type } }),
  );
  await send(agent, ["a", "bad", "b"]);
  await eventually(() => expect(bodiesOf(recordsIn(dir))).toEqual(["bad"]));
  expect(recordsIn(dir)).toMatchObject([
    { component: { kind: "sink", name: "k" }, origin: { channel: "c" } },
  ]);
  expect(log.filter((line) => line.includes("got"))).toEqual(["info sink k: got a", "info sink k: got b"]);
});
