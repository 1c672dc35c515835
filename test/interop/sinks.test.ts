import { mkdirSync, readdirSync, writeFileSync } from "node:fs";
import { basename, join, relative } from "node:path";
import avsc from "avsc";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { sharedHdfs } from "../../harness/peers/shared-hdfs.ts";
import { type SideBySide, startSideBySide } from "../../harness/peers/side-by-side.ts";
import { createRpcClient } from "../../src/flume/index.ts";
import { connect } from "../../src/hdfs/index.ts";
import { crashBeforeCommit, FILE_TYPES, NO_ROLLS } from "../agent/sinks/support.ts";
import { numbered } from "../agent/support.ts";

let both: SideBySide;
beforeAll(async () => {
  both = await startSideBySide({ env: { TZ: "Asia/Kolkata" } });
});
afterAll(() => both.stop());

/** What Java's reader for `kind` finds in a file. */
async function javaReads(uri, kind) {
  const [format, ...records] = (await both.java.ask("read", [uri, kind])).map(String);
  return { format, records };
}

const START = Date.UTC(2024, 2, 10, 6, 47, 8, 123);
const BODIES = ["plain", "", "é€\r", Buffer.of(0, 255, 128), "x".repeat(3000)];

const eventsWith = (count, headersOf = () => ({})) =>
  Array.from({ length: count }, (_, at) => ({
    headers: { timestamp: String(START + at * 431_000), ...headersOf(at) },
    body: BODIES[at % 7] ?? `event ${at}`,
  }));

function configOf(sink, { ports }) {
  const keys = Object.entries(sink).filter(([, value]) => value !== undefined);
  return `
    a.sources = r\na.channels = c\na.sinks = k
    a.sources.r.type = avro\na.sources.r.channels = c\na.sources.r.bind = 127.0.0.1\na.sources.r.port = ${ports[0]}
    a.channels.c.type = memory\na.channels.c.keep-alive = 0\na.sinks.k.channel = c
    ${keys.map(([key, value]) => `a.sinks.k.${key} = ${value}`).join("\n")}`;
}

async function send({ ports }, events) {
  await using client = createRpcClient({ hosts: "h", "hosts.h": `127.0.0.1:${ports[0]}` });
  await client.appendBatch(events);
}

function filesUnder(dir) {
  return readdirSync(dir, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile() && !/\.(crc|avsc)$/.test(entry.name))
    .map((entry) => join(entry.parentPath, entry.name))
    .sort();
}

/** Gives one batch to a sink on each side, and expects the same folders, names and records. */
async function compare(keysOf, { kind = "text", events = eventsWith(20), records = events.length, prepare }) {
  async function stored({ dir }) {
    const files = filesUnder(dir).map(async (path) => ({
      name: relative(dir, path).replace(/\d{13,14}(?!.*\d{13})/, (number) => "N".repeat(number.length)),
      ...(await javaReads(`file://${path}`, kind)),
    }));
    return Promise.all(files);
  }
  const isDone = async (side) =>
    !filesUnder(side.dir).some((path) => /\.(tmp|part)$/.test(basename(path))) &&
    (await stored(side).catch(() => [])).flatMap((file) => file.records).length === records;
  const { java, howdah } = await both.run({
    prepare,
    config: (side) => configOf(keysOf(side), side),
    feed: (side) => send(side, events).then(() => side.until(() => isDone(side))),
    inspect: stored,
  });
  expect(howdah.left).toEqual(java.left);
  expect(java.left.flatMap((file) => file.records)).toHaveLength(records);
  return java.left;
}

const hdfs = (path, keys) => ({
  type: "hdfs",
  "hdfs.path": path,
  "hdfs.fileType": "DataStream",
  "hdfs.idleTimeout": 1,
  "hdfs.callTimeout": 120_000,
  ...NO_ROLLS,
  ...keys,
});

describe.concurrent("the same config gives the same files as in Flume", () => {
  test("every escape, with rounding in a zone that changes its clocks", async () => {
    const folder = "%Y-%m-%d/%y %n %e %j %a %A %b %B/%D/%H%M%S %k %I %l %p %z %s 100%%[%q%{absent}]";
    const files = await compare(
      ({ dir }) =>
        hdfs(`file://${dir}/${folder}`, {
          "hdfs.filePrefix": "%{app}-%[localhost]-%[IP]-%[FQDN]",
          "hdfs.timeZone": "America/New_York",
          "hdfs.round": true,
          "hdfs.roundValue": 25,
          "hdfs.roundUnit": "minute",
        }),
      { events: eventsWith(20, (at) => ({ app: `app${at % 2}` })) },
    );
    expect(files.length).toBeGreaterThan(10);
  });

  test("a path with no scheme, the machine's zone, affixes, and rolls by count and size", async () => {
    const files = await compare(
      ({ dir }) =>
        hdfs(`${dir}/%H/`, {
          "hdfs.fileSuffix": ".log",
          "hdfs.inUsePrefix": "_",
          "hdfs.inUseSuffix": ".part",
          "hdfs.rollCount": 4,
          "hdfs.rollSize": 200,
        }),
      {},
    );
    expect(files.length).toBeGreaterThan(5);
  });

  test("maxOpenFiles, and no newline", async () => {
    const events = [..."aabbcc"].map((app) => ({ headers: { app }, body: app }));
    const keys = { "hdfs.maxOpenFiles": 2, "serializer.appendNewline": false };
    await compare(({ dir }) => hdfs(`file://${dir}/%{app}`, keys), { events, records: 3 });
  });

  test("header_and_text", async () => {
    // Java sizes the table by the event's source and by its own release. These names keep one order in any.
    const names = [..."cabfedg"];
    const events = names.map((body, at) => ({
      body,
      headers: Object.fromEntries(names.slice(0, at).map((name) => [name, `${at}`])),
    }));
    await compare(({ dir }) => hdfs(`file://${dir}`, { serializer: "HEADER_AND_TEXT" }), { events });
  });

  test.each(Object.entries(FILE_TYPES).slice(1))("%s", async (name, keys) => {
    await compare(({ dir }) => hdfs(`file://${dir}`, { ...keys, "hdfs.rollCount": 19 }), {
      kind: name.split(" ")[0],
    });
  });

  test("a SequenceFile of Text, with a suffix in place of the codec's", async () => {
    const keys = { "hdfs.fileType": undefined, "hdfs.writeFormat": "Text", "hdfs.fileSuffix": ".seq" };
    await compare(({ dir }) => hdfs(`file://${dir}`, { ...keys, "hdfs.codeC": "DeflateCodec" }), {
      kind: "sequence",
    });
  });

  test("bodies that are Avro records, with the schema in a header or at a URL", async () => {
    const schema = { type: "record", name: "Click", fields: [{ name: "page", type: "string" }] };
    const type = avsc.Type.forSchema(schema);
    const literal = { "flume.avro.schema.literal": JSON.stringify(schema), from: "header" };
    const events = numbered(6).map((page, at) => ({
      headers: at % 2 ? literal : { from: "url" },
      body: type.toBuffer({ page }),
    }));
    await compare(
      ({ dir }) =>
        hdfs(`file://${dir}/%{from}`, {
          serializer: "org.apache.flume.sink.hdfs.AvroEventSerializer$Builder",
          "serializer.schemaURL": `file://${dir}/click.avsc`,
          "serializer.compressionCodec": "deflate",
        }),
      {
        kind: "avro",
        events,
        prepare: ({ dir }) => writeFileSync(join(dir, "click.avsc"), JSON.stringify(schema, null, 2)),
      },
    );
  });

  test.each([
    ["text", { "sink.pathManager.prefix": "app-", "sink.pathManager.extension": "log" }],
    ["avro", { "sink.pathManager": "rolltime", "sink.serializer": "avro_event" }],
  ])("file_roll, as %s", async (kind, keys) => {
    await compare(
      ({ dir }) => ({ type: "file_roll", "sink.directory": `${dir}/out`, "sink.rollInterval": 0, ...keys }),
      { kind, prepare: ({ dir }) => mkdirSync(`${dir}/out`) },
    );
  });
});

describe("on real HDFS, after a crash between a write and its commit", () => {
  test("Java reads each line once from every type of file", async () => {
    const { uri } = await sharedHdfs();
    await using fs = await connect(uri);
    const runs = Object.entries(FILE_TYPES).map(async ([name, keys]) => {
      const folder = `/sink-crash/${name.replace(" ", "-")}`;
      const sink = await crashBeforeCommit({ "hdfs.path": uri + folder, ...keys });
      const names = await fs.readdir(folder);
      const files = await Promise.all(
        names.map((file) => javaReads(`${uri}${folder}/${file}`, name.split(" ")[0])),
      );
      const lines = files.map(({ records }) => records.map((record) => /line \d+/.exec(record)[0]));
      expect(lines, name).toEqual([numbered(10), numbered(10, 10)]);
      expect([
        ...names.filter((file) => file.endsWith(".tmp")),
        ...sink.troubles(),
        ...sink.unfinished(),
      ]).toEqual([]);
    });
    await Promise.all(runs);
  });
});
