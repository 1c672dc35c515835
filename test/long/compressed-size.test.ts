import { readdirSync, statSync } from "node:fs";
import { setTimeout } from "node:timers/promises";
import { expect, onTestFinished, test } from "vitest";
import { startSideBySide } from "../../harness/peers/side-by-side.ts";
import { seededBytes } from "../../harness/seeded.ts";
import { createRpcClient } from "../../src/flume/index.ts";
import { FILE_TYPES, NO_ROLLS } from "../agent/sinks/support.ts";
import { keysOf } from "../agent/support.ts";

const LINES = 2000;
const PAGES = ["/", "/cart", "/api/v2/orders", "/api/v2/users", "/static/app.js", "/search?q=shoes"];
const BROWSERS = ["Mozilla/5.0 (X11; Linux x86_64) Firefox/128.0", "curl/8.5.0", "okhttp/4.12.0"];
const random = seededBytes(LINES * 8);

function accessLine(at) {
  const [a, b, page, browser, size] = random.subarray(at * 8);
  const time = new Date(1_700_000_000_000 + at * 50).toISOString();
  return `10.0.${a % 8}.${b} - - [${time}] "GET ${PAGES[page % 6]} HTTP/1.1" 200 ${size * 37} "${BROWSERS[browser % 3]}"`;
}

/** Each compressed type behind each channel, by a name for its sink. */
const CASES = Object.entries(FILE_TYPES)
  .filter(([type]) => type.includes(" "))
  .flatMap(([type, keys]) =>
    [
      ["memory", 100],
      ["memory", 1000],
      ["file", 1000],
    ].map(([channel, batch]) => ({
      name: `${type.replace(" ", "-")}-${channel}-${batch}`,
      keys,
      channel,
      batch,
    })),
  );

function configOf({ dir, ports }) {
  const names = CASES.map(({ name }) => name).join(" ");
  const parts = CASES.map(({ name, keys, channel, batch }) => {
    const folders = { dataDirs: `${dir}/data-${name}`, checkpointDir: `${dir}/checkpoint-${name}` };
    const sizes = { capacity: batch === 100 ? 100 : 10_000, transactionCapacity: batch, "keep-alive": 10 };
    const given = Object.entries({ "hdfs.fileType": "DataStream", ...NO_ROLLS, ...keys });
    return (
      keysOf(`channels.${name}`, { type: channel, ...sizes, ...(channel === "file" && folders) }) +
      keysOf(`sinks.${name}`, {
        ...Object.fromEntries(given),
        ...{ type: "hdfs", channel: name, "hdfs.path": `file://${dir}/${name}`, "hdfs.batchSize": batch },
      })
    );
  });
  const source = keysOf("sources.r", { type: "avro", bind: "127.0.0.1", port: ports[0], channels: names });
  return `a.sources = r\na.channels = ${names}\na.sinks = ${names}${source}${parts.join("")}`;
}

test("at 20 lines a second, each type of compressed file is within 1.1 times the size of Flume's", async () => {
  const both = await startSideBySide();
  onTestFinished(() => both.stop());
  const { java, howdah } = await both.run({
    config: configOf,
    async feed({ name, ports }) {
      await using client = createRpcClient({ hosts: "h", "hosts.h": `127.0.0.1:${ports[0]}` });
      for (let sent = 0, start = Date.now(); sent < LINES; await setTimeout(50)) {
        const due = Math.min(LINES, Math.ceil((Date.now() - start) / 50) + 1, sent + 20);
        const lines = Array.from({ length: due - sent }, (_, at) => ({ body: accessLine(sent + at) }));
        if (lines.length > 0) await expect(client.appendBatch(lines), name).resolves.toBeUndefined();
        sent = due;
      }
      // Flume does not empty its channels when it stops.
      await setTimeout(12_000);
    },
    inspect: ({ dir }) =>
      CASES.map(({ name }) =>
        readdirSync(`${dir}/${name}`)
          .filter((file) => !file.endsWith(".crc"))
          .reduce((sum, file) => sum + statSync(`${dir}/${name}/${file}`).size, 0),
      ),
  });
  const ratios = CASES.map(({ name }, at) => [name, howdah.left[at] / java.left[at]]);
  console.log(
    ratios.map(([name, ratio], at) => `${name}: ${ratio.toFixed(3)} of ${java.left[at]}`).join("\n"),
  );
  expect(ratios.filter(([, ratio]) => ratio > 1.1)).toEqual([]);
});
