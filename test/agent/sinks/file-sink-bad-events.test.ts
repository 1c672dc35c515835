/** Events that a file sink cannot store where they say, and the addresses that their headers may lead it to. */
import { once } from "node:events";
import { mkdirSync, readdirSync, statSync, writeFileSync } from "node:fs";
import * as local from "node:fs/promises";
import { createServer } from "node:http";
import { expect, onTestFinished, test } from "vitest";
import { decodeRecord } from "../../../src/agent/aside/record.ts";
import { startCluster } from "../../../src/cluster/index.ts";
import { EventBatch } from "../../../src/flume/index.ts";
import { connect } from "../../../src/hdfs/index.ts";
import { recordsIn } from "../../support/aside.ts";
import { tempDir } from "../../support/temp.ts";
import { numbered } from "../support.ts";
import { crashBeforeCommit, FILE_TYPES, folderOn, startSink } from "./support.ts";

const timestamp = String(Date.UTC(2024, 2, 5));

async function store(sink, events) {
  await sink.channel.put(EventBatch.from(events));
  await sink.deliver(events.length);
}

test("an event is set aside whole and with its reason, where no other user can read it", async () => {
  await using cluster = await startCluster();
  await using fs = await connect(cluster.uri);
  await using tenant = await connect(cluster.uri, { user: "other" });
  const sink = await startSink({
    "hdfs.path": `${cluster.uri}/logs/%{tenant}/%Y`,
    ...FILE_TYPES["text gzip"],
  });
  const event = { headers: { tenant: "acme", timestamp: "1709596800" }, body: Buffer.of(0, 255, 10) };
  await store(sink, [event, { headers: { tenant: "other", timestamp }, body: "fine" }]);
  await sink.close();
  expect(await fs.readdir("/logs")).toEqual(["_set-aside", "other"]);
  const [path] = await folderOn(fs, "", "/logs/_set-aside").paths();
  expect(decodeRecord(await fs.readFile(path, "utf8"), path)).toMatchObject({
    event: { headers: new Map(Object.entries(event.headers)), body: event.body },
    reason: { code: "ERR_TIMESTAMP_UNIT", message: expect.stringContaining("in seconds") },
    component: { kind: "sink", name: "k" },
    origin: { channel: "c" },
  });
  await expect(tenant.readFile(path)).rejects.toMatchObject({ code: "EACCES" });
});

test("events are set aside once across a crash, in files that only their owner can read", async () => {
  const dir = tempDir();
  await crashBeforeCommit({ "hdfs.path": `file://${dir}/%Y`, "hdfs.emptyInUseSuffix": true });
  expect(recordsIn(dir).map(({ event }) => `${event.body}`)).toEqual(numbered(20));
  const modes = readdirSync(`${dir}/_set-aside`).map((name) => statSync(`${dir}/_set-aside/${name}`).mode);
  expect(modes).toEqual([0o100600, 0o100600]);
});

test("a missing header gives nothing, as in Flume, and is counted and logged once", async () => {
  const { keys, files } = folderOn(local, "file://", tempDir());
  const sink = await startSink({ "hdfs.path": `${keys["hdfs.path"]}/%{app}` });
  await store(sink, [{ body: "a" }, { body: "b" }]);
  await store(sink, [{ headers: { app: "" }, body: "c" }]);
  await sink.close();
  expect(await files()).toEqual([["N", "a\nb\nc\n"]]);
  expect(sink.report.readings().counts.get("EventMissingHeaderCount")).toBe(3);
  expect(sink.troubles()).toEqual([expect.stringContaining("has no header app")]);
});

const SCHEMA = '"string"';
const AVRO = { serializer: "org.apache.flume.sink.hdfs.AvroEventSerializer$Builder" };
const naming = (url) => ({ headers: { "flume.avro.schema.url": url }, body: "\x02a" });

test("a schema that Java's reader takes is taken, whatever its names and comments", async () => {
  const dir = tempDir();
  const sink = await startSink({ "hdfs.path": `file://${dir}`, ...AVRO });
  const schema =
    '{"type": "enum", // status\n "name": "Http$Code", /* or "3xx" */ "symbols": ["2xx", "a//b"]}';
  const events = ["\x02", "\x04"].map((body) => ({ headers: { "flume.avro.schema.literal": schema }, body }));
  await store(sink, events);
  await sink.close();
  expect(await local.readFile(`${dir}/${readdirSync(dir)[0]}`, "latin1")).toContain(
    '{"type":"enum","name":"Http$Code","symbols":["2xx","a//b"]}',
  );
  expect(recordsIn(dir).map(({ event, reason }) => [`${event.body}`, reason.code])).toEqual([
    ["\x04", "ERR_SCHEMA_MISMATCH"],
  ]);
});

/** Serves a schema at every path, unless the query has a `status` and perhaps a place `to` go. */
async function schemaServer() {
  const state = { paths: [], status: 200, url: "" };
  const server = createServer(({ url }, response) => {
    const { pathname, searchParams: query } = new URL(url, state.url);
    state.paths.push(pathname);
    response.writeHead(Number(query.get("status") ?? state.status), { location: query.get("to") ?? "" });
    response.end(SCHEMA);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close().closeAllConnections());
  return Object.assign(state, { url: `http://127.0.0.1:${server.address().port}` });
}

/** Gives the reason for which the event that names each address was set aside, or "stored". */
async function fates(keys, urls) {
  const dir = tempDir();
  const sink = await startSink({ "hdfs.path": `file://${dir}`, ...AVRO, ...keys });
  await store(sink, urls.map(naming));
  await sink.close();
  const codes = new Map(
    recordsIn(dir).map(({ event, reason }) => [[...event.headers.values()][0], reason.code]),
  );
  return urls.map((url) => codes.get(url) ?? "stored");
}

test("by default a header leads to no address but schemaURL", async () => {
  const [server, file] = [await schemaServer(), `${tempDir()}/a.avsc`];
  writeFileSync(file, SCHEMA);
  const refused = [`${server.url}/b`, `${server.url}/a/b`, `file://${file}`, file, `data:,${SCHEMA}`, ""];
  expect(await fates({ "serializer.schemaURL": `${server.url}/a` }, [`${server.url}/a`, ...refused])).toEqual(
    ["stored", ...refused.map(() => "ERR_SCHEMA_ADDRESS")],
  );
  expect(server.paths).toEqual(["/a"]);
});

test("no address or redirect leaves an allowed prefix", async () => {
  const [server, other, dir] = [await schemaServer(), await schemaServer(), tempDir()];
  mkdirSync(`${dir}/ok`);
  for (const name of ["ok/a b", "private"]) writeFileSync(`${dir}/${name}`, SCHEMA);
  const ok = `${server.url}/ok`;
  const allowed = [`${ok}/a`, `${ok}/go?status=302&to=b`, `file://${dir}/ok/a b`];
  const refused = [
    ...["-private", "/../p", "/%2e%2e/p", "/..%2fp", "/..;/p", "/%252e%252e/p"].map((rest) => ok + rest),
    ...["/p", `${other.url}/ok/a`, `file://${dir}/ok/a b`].map((to) => `${ok}/go?status=307&to=${to}`),
    `${server.url}@${other.url.slice("http://".length)}/ok/a`,
    `${other.url}/ok/a`,
    `${ok}/${"x".repeat(3000)}`,
    ...["../private", "..%2Fprivate"].map((rest) => `file://${dir}/ok/${rest}`),
  ];
  const missing = [`${ok}/gone?status=404`, `file://${dir}/ok/absent`, `file://${dir}/ok`];
  const keys = { "serializer.allowedSchemaURLs": `${ok}, file://${dir}/ok/` };
  expect(await fates(keys, [...allowed, ...refused, ...missing])).toEqual([
    ...allowed.map(() => "stored"),
    ...refused.map(() => "ERR_SCHEMA_ADDRESS"),
    ...missing.map(() => "ERR_SCHEMA_UNREADABLE"),
  ]);
  expect([new Set(server.paths), other.paths]).toEqual([
    new Set(["/ok/a", "/ok/go", "/ok/b", "/ok/gone"]),
    [],
  ]);
});

test("events wait out an outage of an allowed server", async () => {
  const [server, dir] = [await schemaServer(), tempDir()];
  const sink = await startSink({
    "hdfs.path": `file://${dir}`,
    ...AVRO,
    "serializer.allowedSchemaURLs": server.url,
  });
  server.status = 503;
  await expect(store(sink, [naming(`${server.url}/a`)])).rejects.toThrow(/status 503/);
  server.status = 200;
  await sink.deliver(1);
  await sink.close();
  expect(readdirSync(dir)).toEqual([expect.stringMatching(/^FlumeData/)]);
});

test("a header may name a schema on the sink's own HDFS, and on no other", async () => {
  await using cluster = await startCluster();
  await using fs = await connect(cluster.uri);
  const other = await schemaServer();
  await fs.writeFile("/a.avsc", SCHEMA);
  const sink = await startSink({ "hdfs.path": `${cluster.uri}/logs`, ...AVRO });
  const elsewhere = `${other.url.replace("http", "hdfs")}/a.avsc`;
  const own = ["/a.avsc", "/absent", "/a".repeat(1001)].map((path) => cluster.uri + path);
  await store(sink, [...own, elsewhere].map(naming));
  await sink.close();
  const [[, records]] = await folderOn(fs, "", "/logs/_set-aside").files();
  expect(records.match(/ERR_\w+/g)).toEqual([
    "ERR_SCHEMA_UNREADABLE",
    "ERR_SCHEMA_UNREADABLE",
    "ERR_SCHEMA_ADDRESS",
  ]);
  expect(await fs.readdir("/logs")).toHaveLength(2);
});
