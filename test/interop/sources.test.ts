import { once } from "node:events";
import { appendFileSync, existsSync, readdirSync, renameSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import avsc from "avsc";
import iconv from "iconv-lite";
import { afterAll, beforeAll, expect, test } from "vitest";
import {
  collectInto,
  collecting,
  type SideBySide,
  startSideBySide,
} from "../../harness/peers/side-by-side.ts";
import { oddFiles } from "../support/avro-files.ts";
import { sendDatagrams, talk } from "../support/senders.ts";
import { tempDir } from "../support/temp.ts";
import { password, tlsFile } from "../support/tls.ts";

let both: SideBySide;
beforeAll(async () => {
  both = await startSideBySide({ env: { TZ: "Asia/Kolkata" } });
});
afterAll(() => both.stop());

/** Runs a source on both sides, and expects the same of them. */
async function compare(keysOf, count, steps = {}) {
  const config = (side) =>
    [
      "a.sources = r\na.channels = c\na.sinks = k\na.sources.r.channels = c",
      ...Object.entries(keysOf(side)).map(([key, value]) => `a.sources.r.${key} = ${value}`),
      side.collect(),
    ].join("\n");
  const { java, howdah } = await both.run({ config, expect: { k: count }, ...steps });
  expect(howdah).toEqual(java);
  expect(java.events.k).toHaveLength(count);
}

/** Writes files, each a second older than the next. */
function writeInOrder(dir, files) {
  for (const [index, [name, content]] of Object.entries(files).entries()) {
    writeFileSync(join(dir, name), content);
    utimesSync(join(dir, name), 1000 + index, 1000 + index);
  }
}

test.concurrent("spooldir: order, line ends, long lines, empty files and headers", () =>
  compare(
    ({ dir }) => ({
      type: "spooldir",
      spoolDir: dir,
      fileHeader: true,
      basenameHeader: true,
      ignorePattern: ".*[.]part",
      "deserializer.maxLineLength": 8,
    }),
    10,
    {
      prepare: ({ dir }) =>
        writeInOrder(dir, { z: "crlf\r\n\n12345678\nééééé€€€€€\nlast", "y.part": "no", x: "", w: "a\nb\n" }),
      feed: ({ dir, until }) => until(() => readdirSync(dir).includes("w.COMPLETED")),
      inspect: ({ dir }) => readdirSync(dir).filter((name) => name !== ".flumespool"),
    },
  ));

test.concurrent.each([
  ["GBK", "UTF-16", iconv.encode("中文的一行很长\n\nab\n", "gbk"), 4],
  ["UTF-16", "windows-1252", iconv.encode("\ufeff上€é\n12345\nx", "utf16le"), 4],
])("spooldir: from %s to %s, with tracker_dir", (inputCharset, outputCharset, content, count) =>
  compare(
    ({ dir }) => ({
      type: "spooldir",
      spoolDir: dir,
      inputCharset,
      trackingPolicy: "tracker_dir",
      "deserializer.outputCharset": outputCharset,
      "deserializer.maxLineLength": 4,
    }),
    count,
    {
      prepare: ({ dir }) => writeInOrder(dir, { a: content }),
      feed: ({ dir, until }) => until(() => existsSync(join(dir, ".flumespool/a.COMPLETED"))),
      inspect: ({ dir }) => readdirSync(dir),
    },
  ),
);

test.concurrent.each(["HASH", "LITERAL"])(
  "spooldir: Avro records with the schema's %s",
  async (schemaType) => {
    const kind = { type: "enum", name: "Kind", symbols: ["A", "B"] };
    const fields = [
      { name: "id", type: "long", doc: "Counts up" },
      { name: "kind", type: ["null", kind], default: null },
      { name: "tags", type: { type: "map", values: { type: "array", items: "Kind" } } },
    ];
    const schema = { type: "record", name: "Visit", namespace: "org.example", fields };
    const encoder = new avsc.streams.BlockEncoder(schema, { codec: "deflate" });
    const parts = [];
    encoder.on("data", (part) => parts.push(part));
    for (const id of [1, 2, 300]) encoder.write({ id, kind: "B", tags: { a: ["A"] } });
    await once(encoder.end(), "end");
    await compare(
      ({ dir }) => ({
        type: "spooldir",
        spoolDir: dir,
        deserializer: "avro",
        "deserializer.schemaType": schemaType,
      }),
      3,
      { prepare: ({ dir }) => writeInOrder(dir, { a: Buffer.concat(parts) }) },
    );
  },
);

test.concurrent("spooldir: Avro files with odd schemas have Java's hashes", () =>
  compare(
    ({ dir }) => ({ type: "spooldir", spoolDir: dir, deserializer: "avro" }),
    Object.keys(oddFiles()).length,
    {
      prepare: ({ dir }) => writeInOrder(dir, oddFiles()),
    },
  ));

test.concurrent("taildir: order, line ends, bytes, headers and a growing file", () =>
  compare(
    ({ dir }) => ({
      type: "TAILDIR",
      positionFile: `${dir}/positions.json`,
      filegroups: "logs",
      "filegroups.logs": `${dir}/.*[.]log`,
      "headers.logs.app": "shop",
      fileHeader: true,
      byteOffsetHeader: true,
    }),
    6,
    {
      prepare: ({ dir }) =>
        writeInOrder(dir, { "z.log": "crlf\r\n\na\rb\n", "a.log": Buffer.of(0xff, 0, 10), "a.txt": "no\n" }),
      async feed({ dir, until, events }) {
        await until(() => events.k.length === 4);
        appendFileSync(join(dir, "z.log"), "later\nand later\nunfinished");
      },
    },
  ));

test.concurrent("exec: line ends and bytes that do not decode", () =>
  compare(({ dir }) => ({ type: "exec", shell: "/bin/sh -c", command: `cat ${dir}/out | cat` }), 6, {
    prepare: ({ dir }) =>
      writeInOrder(dir, { out: Buffer.from("a\r\nb\rc\n\n\xff\xc3\xa9\nlast", "latin1") }),
  }));

test.concurrent("seq", () => compare(() => ({ type: "seq", batchSize: 4, totalEvents: 10 }), 10));

/** The keys of a source that listens. */
const listening =
  (type, keys) =>
  ({ ports }) => ({
    type,
    [type.includes("syslog") ? "host" : "bind"]: "127.0.0.1",
    port: ports[0],
    ...keys,
  });

test.concurrent.each(["UTF-8", "ISO-8859-15"])("netcat: answers and the length limit, in %s", (encoding) =>
  compare(listening("netcat", { "max-line-length": 6, encoding }), 4, {
    feed: async ({ ports }) => [
      await talk(ports[0], iconv.encode("a\r\n\n€€€€€\n", encoding)),
      await talk(ports[0], "ok\n123456"),
    ],
  }),
);

test.concurrent("netcatudp", () =>
  compare(listening("netcatudp", { remoteAddress: "from" }), 2, {
    async feed({ ports, until, events }) {
      const from = await sendDatagrams(ports[0], ["one\r\n", "two"]);
      await until(() => events.k.length === 2);
      for (const { headers } of events.k) headers.from = headers.from.replace(`:${from}`, ":PORT");
    },
  }));

const post = async (port, path, body, type = "application/json") =>
  (
    await fetch(`http://127.0.0.1:${port}${path}`, {
      method: "POST",
      body,
      headers: { "content-type": type },
    })
  ).status;

test.concurrent("http: JSON as people write it", () =>
  compare(listening("http"), 5, {
    feed: async ({ ports: [port] }) => [
      await post(port, "/", '[{"headers":{"a":"é","n":1.50,"t":true},"body":"€\\n"},{}]'),
      await post(port, "/any/path", `[{headers:{a:'it\\'s "so"'},body:12345678901234567890}, {body:"a\tb"}]`),
      await post(port, "/", iconv.encode('[{"body":"é"}]', "utf16"), "application/json; charset=utf-16"),
      await post(port, "/", "[]"),
      await post(port, "/", '[{"body":'),
      await post(port, "/", '{"body":"a"}'),
      await post(port, "/", '[{"body":{"a":1}}]'),
    ],
  }));

test.concurrent("http: BLOBHandler", () =>
  compare(
    listening("http", {
      handler: "org.apache.flume.source.http.BLOBHandler",
      "handler.mandatoryParameters": "a",
    }),
    1,
    {
      feed: ({ ports }) =>
        post(ports[0], "/?a=1&a=2&b=x+%C3%A9", Buffer.of(0, 255), "application/octet-stream"),
    },
  ));

const month = new Date().toLocaleString("en", { month: "short", timeZone: "UTC" });
// Flume keeps a priority and a version from one message for the next, so those with none come first.
const messages = [
  "no priority",
  "<1234>too long a priority",
  "<13>no header",
  `<34>${month}  5 22:14:15 web-1.example su: 'su root' failed é`,
  "<165>1 2003-10-11T22:14:15Z web-1 app - ID47 - an event",
  "<165>1 2003-08-24T05:14:15-07:00 192.0.2.1 app 8710 - - another",
  "<7>1 2003-08-24T05:14:15 web-1 in local time",
];

test.concurrent.each([
  { clientIPHeader: "ip", clientHostnameHeader: "name" },
  { keepFields: "priority hostname version timestamp" },
  { keepFields: "all", ssl: true, keystore: tlsFile("server.jks"), "keystore-password": password },
])("syslogtcp: %j", (keys) =>
  compare(listening("syslogtcp", { eventSize: 70, ...keys }), 8, {
    feed: ({ ports }) =>
      talk(ports[0], `${messages.join("\n")}\n\n${messages[4].padEnd(70, "x")}\n`, keys.ssl),
  }),
);

test.concurrent("syslogudp: with a format of the user's", () =>
  compare(
    listening("syslogudp", {
      "format.regex": "<([0-9]+)>(2)([^ ]+) ([a-z]+) (.*)",
      "format.search": "_",
      "format.replace": "-",
      "format.dateFormat": "yyyy-MM-dd/HH:mm",
    }),
    8,
    {
      feed: async ({ ports }) =>
        void (await sendDatagrams(ports[0], [...messages, "<9>22020_02_03/04:05 web own\n"])),
    },
  ));

test.concurrent("multiport_syslogtcp: ports, charsets and invalid messages", () =>
  compare(
    ({ ports }) => ({
      type: "multiport_syslogtcp",
      host: "127.0.0.1",
      ports: ports.join(" "),
      portHeader: "port",
      keepFields: "hostname",
      [`charset.port.${ports[1]}`]: "ISO-8859-1",
    }),
    7,
    {
      async feed({ ports, until, events }) {
        await talk(ports[0], `${messages.slice(0, 6).join("\n")}\n`);
        await until(() => events.k.length === 6);
        await talk(ports[1], Buffer.from("<1>1 2003-10-11T22:14:15.03456+01:00 web caf\xe9\n", "latin1"));
        await until(() => events.k.length === 7);
        for (const { headers } of events.k) headers.port = ports.indexOf(Number(headers.port));
      },
    },
  ));

test.concurrent("multiport_syslogtcp: a NUL, a month in capitals and other slips that Flume lets through", () =>
  compare(({ ports }) => ({ type: "multiport_syslogtcp", host: "127.0.0.1", ports: ports[0] }), 5, {
    feed: ({ ports }) =>
      talk(
        ports[0],
        [
          `<14>${month}  5 22:14:15 web one\0`,
          `<14>${month.toUpperCase()}  5 22:14:15 web two`,
          `<+14>${month} 05 22:14:15:2001:db8::1 three`,
          "<14>2003-10-11T22:14:15.123456789012Z: web four",
          "<14>1 2003-10-11T22:14:15+02:00  five\n",
        ].join("\n"),
      ),
  }));

test("a host moves from Flume to howdah and back, twice, in the middle of a tailed file", async () => {
  const [dir, events] = [tempDir(), []];
  await using collector = await collectInto(events);
  const config = `
    a.sources = r
    a.channels = c
    a.sinks = k
    a.sources.r.type = TAILDIR
    a.sources.r.channels = c
    a.sources.r.positionFile = ${dir}/positions.json
    a.sources.r.filegroups = g
    a.sources.r.filegroups.g = ${dir}/app.*
    ${collecting("k", "c", collector.address.port)}`;
  const lines = [];
  /** Ends in the middle of a line. */
  function write(count) {
    const more = Array.from({ length: count }, (_, at) => `line ${lines.length + at}`);
    appendFileSync(join(dir, "app.log"), `${more.join("\n").slice(lines.length > 0 ? 2 : 0)}\nli`);
    lines.push(...more);
  }
  for (const [turn, side] of ["java", "howdah", "java", "howdah"].entries()) {
    write(300);
    writeFileSync(join(dir, `${turn}.conf`), config);
    const agent = await both.start[side](join(dir, `${turn}.conf`));
    try {
      // Flume must learn of a file that was renamed under howdah by its new name.
      if (turn === 1) {
        renameSync(join(dir, "app.log"), join(dir, "app.log.1"));
        writeFileSync(join(dir, "app.log"), "li");
      }
      write(200);
      await expect.poll(() => events.length, { timeout: 100_000 }).toBeGreaterThanOrEqual(lines.length);
    } finally {
      await agent.stop();
    }
  }
  expect(events.map(({ body }) => body)).toEqual(lines);
});
