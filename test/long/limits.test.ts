/** Just past each limit of docs/limits.md, a real process refuses within a second and in under 300 MB. */

import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { connect } from "node:net";
import { join } from "node:path";
import { constants, deflateRawSync, deflateSync, gzipSync } from "node:zlib";
import { beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { howdah, startHowdah } from "../../harness/process.ts";
import { usageOf } from "../../harness/usage.ts";
import { encodeBytes, encodeInt, ZERO } from "../../src/avro/wire/binary.ts";
import { encodeCall, encodeHandshakeRequest } from "../../src/avro/wire/envelope.ts";
import { encodeFrame } from "../../src/avro/wire/frames.ts";
import { startCluster } from "../../src/cluster/index.ts";
import { MAX_EVENT_BYTES } from "../../src/flume/events/event.ts";
import { createRpcClient } from "../../src/flume/index.ts";
import { flumeProtocol, flumeService } from "../../src/flume/protocol.ts";
import { AvroContainerWriter } from "../../src/formats/containers/avro-container-writer.ts";
import { RequestHeader } from "../../src/ipc/proto/headers.gen.ts";
import { encodeRequest } from "../../src/ipc/wire.ts";
import { configFile, flow } from "../agent/support.ts";
import { clientId, context, preamble } from "../ipc/raw.ts";
import { talk } from "../support/senders.ts";
import { tempDir } from "../support/temp.ts";
import { BATCH_CALL, bytes, framed } from "../thrift/samples.ts";

const MIB = 1024 * 1024;
const MAX_MS = 1000;
const MAX_MEGABYTES = 300;
/** Stands among the answers for the end of a connection, which is how Hadoop refuses a frame. */
const CLOSED = "(closed)";

const filled = (length, fill = "x") => Buffer.alloc(length, fill);
const times = (count, piece) => Buffer.alloc(count * Buffer.byteLength(piece), piece);
const joined = (...parts) =>
  Buffer.concat(parts.flat().map((part) => (typeof part === "string" ? Buffer.from(part) : part)));
const int32 = (value) => Buffer.from(value.toString(16).padStart(8, "0"), "hex");

function expectWithinBounds(name, ms, megabytes) {
  console.log(`${name}: ${Math.round(ms)} ms, ${Math.round(megabytes)} MB`);
  expect.soft(ms).toBeLessThan(MAX_MS);
  expect.soft(megabytes).toBeLessThan(MAX_MEGABYTES);
}

/** Sends each stream on a connection of its own, and times the refusal, in an answer or the log, from the last byte. */
async function expectRefusal(name, server, port, streams, refusal) {
  let answers = "";
  const before = usageOf(server).cpuSeconds;
  const sockets = [streams].flat().map((bytes) => {
    const socket = connect(port, "127.0.0.1").on("error", () => {});
    onTestFinished(() => void socket.destroy());
    socket.on("data", (chunk) => {
      answers += chunk.toString("latin1");
    });
    socket.on("close", () => {
      answers += CLOSED;
    });
    return new Promise((resolve) => socket.write(bytes, resolve));
  });
  await Promise.all(sockets);
  const start = performance.now();
  await expect
    .poll(() => answers + server.stdout + server.stderr, { timeout: 30_000, interval: 5 })
    .toMatch(refusal);
  const { cpuSeconds, peakMegabytes } = usageOf(server);
  expectWithinBounds(
    `${name} (${(cpuSeconds - before).toFixed(2)} s of CPU)`,
    performance.now() - start,
    peakMegabytes,
  );
}

async function startSource(keys) {
  const address = { [keys.type.includes("syslog") ? "host" : "bind"]: "127.0.0.1", port: 0 };
  const config = `${flow({ source: { ...address, ...keys }, sink: { type: "logger" } })}\na.aside.dir = ${tempDir()}`;
  const agent = startHowdah(["agent", "-n", "a", "-f", configFile(config)]);
  onTestFinished(async () => void (await agent.stop("SIGKILL")));
  return { agent, port: Number((await agent.printed(/Listening on 127.0.0.1:(\d+)/))[1]) };
}

describe("http", () => {
  const head = (...headers) => `${["POST / HTTP/1.1", "Host: a", ...headers].join("\r\n")}\r\n\r\n`;
  const post = (body, ...headers) => joined(head(`Content-Length: ${body.length}`, ...headers), body);
  const lines = "Content-Type: application/x-ndjson";
  const large = (length) => joined('[{"body":"\\n', filled(length), '"}');

  test.each([
    [
      "6 MiB of empty events",
      () => post(joined("[", times(2 * MIB, "{},"), "{}]")),
      /413.*transactionCapacity/s,
    ],
    [
      "one event too many, after 63 MiB",
      () => post(joined(large(63 * MIB), times(100, ",{}"), "]")),
      /413.*transactionCapacity/s,
    ],
    [
      "the same in UTF-16",
      () =>
        post(
          Buffer.from(`${large(31 * MIB)}${",{}".repeat(100)}]`, "utf16le").swap16(),
          "Content-Type: application/json; charset=UTF-16",
        ),
      /413.*transactionCapacity/s,
    ],
    ["64 MiB of lines", () => post(times(32 * MIB, "1\n"), lines), /413.*1000000 events/s],
    ["a stated length", () => post(filled(64 * MIB + 1)), /413.*64 MiB/s],
    [
      "a body in chunks",
      () => joined(head("Transfer-Encoding: chunked"), "4000001\r\n", filled(64 * MIB + 1)),
      /413.*64 MiB/s,
    ],
    ["a packed body", () => post(gzipSync(filled(64 * MIB + 1)), "Content-Encoding: gzip"), /413.*64 MiB/s],
    ["a body that grows in UTF-8", () => post(filled(32 * MIB + 1, 0xe9)), /413.*64 MiB/s],
    ["an event's size", () => post(joined(large(MAX_EVENT_BYTES), "]")), /413.*An event may have/s],
    [
      "an event's headers",
      () => post(joined("[{headers:{", times(65_536, "a:b,"), "a:b}}]")),
      /413.*65536 headers/s,
    ],
    ["nesting", () => post(times(64 * MIB, "["), lines), /413.*nested/s],
    ["values", () => post(joined("[", times(4e6, "1,"), "1]"), lines), /413.*4000000 values/s],
    ["HTTP's own headers", () => joined(head(`A: ${filled(16_385)}`)), /HTTP\/1.1 431/],
    ["requests under way", () => Array(3).fill(post(filled(44 * MIB)).subarray(0, -1)), /503.*Too much/s],
  ])("%s", async (name, request, refusal) => {
    const { agent, port } = await startSource({ type: "http" });
    await expectRefusal(`http, ${name}`, agent, port, request(), refusal);
    expect((await fetch(`http://127.0.0.1:${port}`, { method: "POST", body: "next" })).status).toBe(200);
  });
});

describe("thrift", () => {
  const call = (start, rest = filled(0)) => framed(bytes(`${BATCH_CALL} ${start}`), rest);

  test.each([
    ["a frame", () => joined(int32(64 * MIB + 1), bytes("82")), /over the limit of 67108864/],
    ["events", () => call("fc c1843d", times(1_000_001, bytes("1b 00 18 00 00"))), /over 1000000 events/],
    ["an event's headers", () => call("1c 1b 818004 88", filled(63 * MIB, 0)), /65536 headers/],
    ["nesting", () => call("0c", filled(63 * MIB, 0x1c)), /nested more than 64/],
    [
      "unfinished frames",
      () => Array(3).fill(call("0c", filled(44 * MIB)).subarray(0, -1)),
      /unfinished frames/,
    ],
  ])("%s", async (name, request, refusal) => {
    const { agent, port } = await startSource({ type: "thrift" });
    await expectRefusal(`thrift, ${name}`, agent, port, request(), refusal);
    await using client = createRpcClient({ hosts: [`127.0.0.1:${port}`], thrift: {} });
    await client.append({ body: "next" });
  });
});

describe("avro", () => {
  const { hash } = flumeService;
  function call(parts, { clientText, metadata } = {}) {
    const handshake = encodeHandshakeRequest({
      clientHash: clientText ? filled(16) : hash,
      clientText,
      serverHash: hash,
    });
    return joined(encodeFrame(0, [handshake, ...encodeCall("appendBatch", metadata, parts)]));
  }
  const frameStart = (length) => joined(int32(0), int32(2), int32(length), filled(length));
  const overFrame = () => joined(frameStart(64 * MIB), int32(1));
  const withRequest = (type) => ({
    clientText: JSON.stringify({
      ...flumeProtocol,
      messages: {
        appendBatch: {
          request: [{ name: "more", type }, ...flumeProtocol.messages.appendBatch.request],
          response: "Status",
        },
      },
    }),
  });
  const list = { type: "record", name: "L", fields: [{ name: "next", type: ["null", "L"] }] };

  test.each([
    ["a frame", overFrame, /over the limit of 67108864/],
    [
      "a deflated frame",
      () => deflateSync(overFrame(), { finishFlush: constants.Z_SYNC_FLUSH }),
      /over the limit of 67108864/,
      { "compression-type": "deflate" },
    ],
    ["a frame's buffers", () => joined(call([ZERO]), int32(1), int32(65_537)), /65537 buffers/],
    ["events", () => call([encodeInt(1_000_001), times(1_000_001, "\0\0"), ZERO]), /over 1000000 events/],
    ["events, in a block each", () => call([times(1_000_001, "\x02\0\0"), ZERO]), /over 1000000 events/],
    [
      "an event's headers",
      () => call([encodeInt(1), encodeInt(65_537), times(65_537, "\0\0"), ZERO, ZERO, ZERO]),
      /65536 headers/,
    ],
    [
      "metadata",
      () => call([ZERO], { metadata: new Map(Array.from({ length: 1025 }, (_, at) => [`${at}`, ZERO])) }),
      /1024 entries/,
    ],
    ["a protocol", () => call([ZERO], { clientText: " ".repeat(MIB + 1) }), /protocol of over/],
    ["nesting", () => call([times(101, "\x02"), ZERO, ZERO], withRequest(list)), /nested over 200/],
    [
      "values",
      () => call([encodeInt(4e6), filled(4e6, 0), ZERO, ZERO], withRequest({ type: "array", items: "int" })),
      /over 4000000 values/,
    ],
    ["unfinished frames", () => Array(3).fill(frameStart(44 * MIB)), /largest of the unfinished frames/],
  ])("%s", async (name, bytes, refusal, keys = {}) => {
    const { agent, port } = await startSource({ type: "avro", ...keys });
    await expectRefusal(`avro, ${name}`, agent, port, bytes(), refusal);
    await using client = createRpcClient({ hosts: "h", "hosts.h": `127.0.0.1:${port}`, ...keys });
    await client.append({ body: "next" });
  });
});

describe("lines over TCP", () => {
  const unlimited = { type: "netcat", "max-line-length": 2 ** 30 };

  test.each([
    ["netcat's line", { type: "netcat" }, () => filled(513), /FAILED: Event exceeds/],
    ["netcat's event", unlimited, () => filled(MAX_EVENT_BYTES), /FAILED: Event exceeds/],
    ["netcat's unfinished lines", unlimited, () => Array(3).fill(filled(22 * MIB)), /FAILED: Too much/],
    ["a syslog line", { type: "syslogtcp" }, () => joined("<1>1 - - ", filled(8 * MIB)), /over eventSize/],
    [
      "a counted syslog message",
      { type: "syslogtcp" },
      () => joined("99999999 <1>1 - - ", filled(8 * MIB)),
      /over eventSize/,
    ],
    [
      "unfinished syslog messages",
      { type: "syslogtcp" },
      () => Array(9).fill(filled(7.5 * MIB)),
      /unfinished messages/,
    ],
  ])("%s", async (name, keys, bytes, refusal) => {
    const { agent, port } = await startSource(keys);
    await expectRefusal(name, agent, port, bytes(), refusal);
    await talk(port, "next\n");
    await agent.printed(/6E 65 78 74/);
  });
});

describe("Hadoop IPC", () => {
  const opening = joined(preamble, context());
  function call(methodName, parameter) {
    const declaringClassProtocolName = "org.apache.hadoop.hdfs.protocol.ClientProtocol";
    const header = RequestHeader.encode({ methodName, declaringClassProtocolName, clientProtocolVersion: 1 });
    return joined(opening, encodeRequest({ callId: 0, clientId, retryCount: 0 }, header, parameter));
  }

  test.each([
    ["a frame before the login", () => joined(preamble, int32(64 * 1024 + 1)), CLOSED],
    ["a frame", () => joined(opening, int32(128 * MIB + 1)), CLOSED],
    [
      "items",
      () => call("getXAttrs", times(1_000_001, "\x12\x04\x08\0\x12\0")),
      /over the limit of 1000000 items/,
    ],
    [
      "numbers",
      () => call("addBlock", joined(Buffer.from("3a81a4e803", "hex"), filled(8e6 + 1, 1))),
      /over the limit of 1000000 items/,
    ],
    ["unfinished frames", () => Array(3).fill(joined(opening, int32(100 * MIB), filled(54 * MIB))), CLOSED],
  ])("%s", async (name, bytes, refusal) => {
    await using cluster = startHowdah(["cluster", "--dir", tempDir(), "--port", "0"]);
    const [uri, port] = await cluster.printed(/hdfs:\/\/[\w.]+:(\d+)/);
    await expectRefusal(`IPC, ${name}`, cluster, Number(port), bytes(), refusal);
    expect(await howdah(["dfs", "-ls", `${uri}/`])).toMatchObject({ code: 0 });
  });
});

describe("files", () => {
  const PRINT_PEAK = `process.on("exit", () => console.error("peak", process.resourceUsage().maxRSS))`;
  let cluster: Awaited<ReturnType<typeof startCluster>>;
  beforeAll(async () => {
    cluster = await startCluster({ port: 0 });
    return () => cluster.stop();
  });
  const text = () => ["dfs", "-text", `${cluster.uri}/input`];
  const check = (file) => ["check", "-f", file];
  const site = (file) => ["dfs", "-conf", file, "-ls", `${cluster.uri}/`];
  async function container(schema, records) {
    const writer = new AvroContainerWriter(JSON.stringify(schema), "null");
    return joined(writer.header, await writer.block(records, 1));
  }
  const list = { type: "record", name: "L", fields: [{ name: "next", type: ["null", "L"] }] };
  const packedBlock = (codec, pack) => () => {
    const { header } = new AvroContainerWriter('"bytes"', codec);
    return joined(header, encodeInt(1), encodeBytes(pack(filled(256 * MIB + 1, 0))), header.subarray(-16));
  };
  const packedBy = (tool, level) => packedBlock(tool, (input) => execFileSync(tool, [level], { input }));

  test.each([
    [
      "a block",
      text,
      () => joined(new AvroContainerWriter('"int"', "null").header, encodeInt(1), encodeInt(256 * MIB + 1)),
      /256 MiB/,
    ],
    ["a packed block", text, packedBlock("deflate", deflateRawSync), /256 MiB/],
    ["a bzip2 block", text, packedBy("bzip2", "-9"), /256 MiB/],
    ["an xz block", text, packedBy("xz", "-0"), /256 MiB/],
    ["a schema", text, () => container({ type: "int", doc: "x".repeat(4 * MIB) }, ZERO), /4 MiB/],
    [
      "metadata",
      text,
      () => joined("Obj\x01", encodeInt(65_537), times(65_537, "\0\0"), ZERO),
      /65,536 entries/,
    ],
    ["a record's nesting", text, () => container(list, joined(times(501, "\x02"), ZERO)), /1,000 levels/],
    [
      "a record's values",
      text,
      () => container({ type: "array", items: "null" }, joined(encodeInt(4e6), ZERO)),
      /4,000,000 values/,
    ],
    ["a config's size", check, () => filled(4 * MIB + 1, "#"), /4 MiB/],
    ["a config's lines", check, () => times(100_001, "a.b = c\n"), /100,000 lines/],
    [
      "a site file's size",
      site,
      () => joined("<configuration>", filled(4 * MIB, " "), "</configuration>"),
      /4 MiB/,
    ],
    [
      "a site file's elements",
      site,
      () => joined("<configuration>", times(200_000, "<a/>"), "</configuration>"),
      /200,000/,
    ],
    ["a site file's nesting", site, () => joined(times(101, "<a>"), times(101, "</a>")), /100/],
  ])("%s", async (name, command, content, refusal) => {
    const file = join(tempDir(), "input");
    writeFileSync(file, await content());
    if (command === text) await howdah(["dfs", "-put", "-f", file, `${cluster.uri}/input`]);
    const env = { NODE_OPTIONS: `--import=data:text/javascript,${encodeURIComponent(PRINT_PEAK)}` };
    const start = performance.now();
    const { code, stdout, stderr } = await howdah(command(file), { env });
    expect([code === 0, stdout + stderr]).toEqual([false, expect.stringMatching(refusal)]);
    expectWithinBounds(name, performance.now() - start, (Number(/peak (\d+)/.exec(stderr)[1]) * 1024) / 1e6);
  });
});
