import { once } from "node:events";
import { connect } from "node:net";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { inPieces, seeded } from "../../../harness/seeded.ts";
import { MAX_LINE_BYTES } from "../../../src/agent/framing/lines.ts";
import { SyslogSplitter } from "../../../src/agent/sources/syslog/splitter.ts";
import { yearlessTime } from "../../../src/agent/sources/syslog/times.ts";
import multiport from "../../../src/agent/sources/syslog-multiport.ts";
import syslogTcp from "../../../src/agent/sources/syslog-tcp.ts";
import syslogUdp from "../../../src/agent/sources/syslog-udp.ts";
import { sendDatagrams, talk } from "../../support/senders.ts";
import { eventually } from "../support.ts";
import {
  failing,
  memoryChannel,
  nextBodies,
  nextEvents,
  runSource,
  takeBodies,
  takeEvents,
} from "./source-rig.ts";

const ISO = "2003-10-11T22:14:15.003Z";
const HEADER = `<14>1 ${ISO} web `;
const counted = (message) => `${Buffer.byteLength(message)} ${message}`;

async function start(component, keys = {}, channel = memoryChannel()) {
  return {
    ...(await runSource(component, { host: "127.0.0.1", port: 0, ports: 0, ...keys }, [channel])),
    channel,
  };
}

const summary = ({ headers, body }) => [
  Number(headers.timestamp),
  headers.host,
  String(body),
  headers["flume.syslog.status"],
];

describe.each([
  ["syslogtcp", syslogTcp, "local"],
  ["syslogudp", syslogUdp, "local"],
  ["multiport_syslogtcp", multiport, "UTC"],
])("%s", (name, component, zone) => {
  const [iso, yearless] = [Date.parse(ISO), yearlessTime("Oct  1 22:14:15", zone)];

  test.each([
    [`${HEADER}text\r\n`, iso, "web"],
    [`${HEADER}text\0\n`, iso, "web"],
    [`\0${HEADER}text\r\n\0`, iso, "web"],
    [`<14>1 ${ISO} 2001:db8::1 text\n`, iso, "2001:db8::1"],
    [`<14>${ISO} ::ffff:10.0.0.1 text\n`, iso, "::ffff:10.0.0.1"],
    [`<14>1 ${ISO} rack/7+a text\n`, iso, "rack/7+a"],
    ["<14>1 2003-10-12T00:14:15.003999999+0200 web text\n", iso, "web"],
    ["<14>Oct  1 22:14:15 fe80::1%eth0 text\r\n", yearless, "fe80::1%eth0"],
    ["<14>Oct 01 22:14:15 [::1] text\n", yearless, "[::1]"],
    ["<14>OCT  1 22:14:15 web text\n", yearless, "web"],
    ["<14>october 1 22:14:15.25 web text\n", yearless + 250, "web"],
  ])("reads the time, host and text of %j", async (message, time, host) => {
    const { port, channel } = await start(component);
    await (name === "syslogudp" ? sendDatagrams(port, [message]) : talk(port, message));
    expect((await nextEvents(channel, 1)).map(summary)).toEqual([[time, host, "text", undefined]]);
    expect(channel.size).toBe(0);
  });
});

test("a message with no host keeps its time, and all its text", async () => {
  const { port, channel } = await start(syslogTcp);
  const message = "<14>Oct  1 22:14:15 cron[7]: a\rb";
  await talk(port, `${message}\n`);
  expect((await takeEvents(channel)).map(summary)).toEqual([
    [yearlessTime("Oct 1 22:14:15", "local"), undefined, message, undefined],
  ]);
});

test("multiport_syslogtcp takes what Flume's takes, and gives no time of 0", async () => {
  const { port, channel } = await start(multiport);
  await talk(port, `<+14>${ISO}: web a\n<14>Oct 11 22:14:15:web b\n<14>Okt 11 22:14:15 web c\n`);
  expect((await takeEvents(channel)).map(summary)).toEqual([
    [Date.parse(ISO), "web", "a", undefined],
    [yearlessTime("Oct 11 22:14:15", "UTC"), "web", "b", undefined],
    [Number.NaN, undefined, "<14>Okt 11 22:14:15 web c", "Invalid"],
  ]);
});

describe.each([
  ["syslogtcp", syslogTcp],
  ["multiport_syslogtcp", multiport],
])("%s over TCP", (_, component) => {
  test("takes octet counting beside newlines", async () => {
    const { port, channel } = await start(component);
    const sent = [
      "404 <html>\n",
      counted(`${HEADER}é\n  at line 2`),
      counted(`${HEADER}b\n`),
      counted("bare"),
      `\n${HEADER}c\n`,
      "2026 too\n",
    ];
    await talk(port, sent.join(""));
    expect(await takeBodies(channel)).toEqual(["404 <html>", "é\n  at line 2", "b", "bare", "c", "2026 too"]);
  });

  test("keeps a message whole up to 8 MiB, and loses nothing of a longer one", async () => {
    const { port, channel, troubles } = await start(component);
    const longest = HEADER.padEnd(MAX_LINE_BYTES, "x");
    await talk(port, `${longest}\r\n${counted(`${longest}yz`)}`);
    const events = (await takeEvents(channel)).map(({ headers, body }) => [
      body.length,
      headers["flume.syslog.status"],
    ]);
    const length = MAX_LINE_BYTES - HEADER.length;
    expect(events).toEqual([
      [length, undefined],
      [length, "Incomplete"],
      [2, "Invalid"],
    ]);
    expect(troubles()).toEqual([expect.stringContaining("over eventSize (8388608 bytes)")]);
  });
});

describe("a stream", () => {
  const sizes = fc.array(fc.integer({ min: 1, max: 9 }), { minLength: 1 });
  function split(text, maxBytes, pieces) {
    const splitter = new SyslogSplitter(maxBytes);
    const frames = inPieces(Buffer.from(text), pieces).flatMap((piece) => splitter.push(piece, false));
    return [...frames, ...splitter.push(Buffer.alloc(0), true)].map(({ message }) => String(message));
  }

  test("gives back the messages, however they are framed and cut", () => {
    const text = fc.string({ unit: fc.constantFrom(..."a1 <é") }).map((rest) => `<1>${rest}`);
    const frame = fc.constantFrom(
      counted,
      (line) => `${line}\n`,
      (line) => `${line}\0\r\n`,
      (line) => `${counted(line)}\n`,
    );
    const property = fc.property(fc.array(fc.tuple(text, frame)), sizes, (sent, pieces) => {
      const stream = sent.map(([message, framed]) => framed(message)).join("");
      expect(split(stream, 100, pieces)).toEqual(sent.map(([message]) => message));
      expect(split(stream, 4, pieces).join("").replaceAll("\0", "")).toBe(
        sent.map(([message]) => message).join(""),
      );
    });
    fc.assert(property, seeded);
  });

  test("of messages that end in NUL is split as they come, and a NUL inside a line stays", () => {
    const splitter = new SyslogSplitter(100);
    const push = (text) => splitter.push(Buffer.from(text), false).map(({ message }) => String(message));
    expect(push("<14>a\0<14>b\0\0<11>c\0")).toEqual(["<14>a", "<14>b", "<11>c"]);
    expect(push("<14>d\0e\0<x>\n9 <1>f\0<1>g<14>h")).toEqual(["<14>d\0e\0<x>", "<1>f\0<1>g"]);
    expect(push("\0")).toEqual(["<14>h"]);
  });

  test("of any bytes is cut the same however it arrives", () => {
    const text = fc.string({
      unit: fc.constantFrom("a", "3", " ", "<1>", "\n", "\r", "\0<1>", "\0\n", "é"),
      size: "+1",
    });
    const property = fc.property(text, sizes, (stream, pieces) => {
      expect(split(stream, 6, pieces)).toEqual(split(stream, 6, [1e6]));
    });
    fc.assert(property, seeded);
  });
});

describe("what syslog cannot take is set aside, with its sender", () => {
  const brief = ({ event, reason, origin }) => [String(event.body), reason.code, origin.sender.split(":")[0]];

  test("a message that is shorter than its count, or whose connection is reset", async () => {
    const { port, channel, setAside } = await start(syslogTcp);
    await talk(port, "30 <14>short");
    const socket = connect(port, "127.0.0.1");
    socket.write("<14>whole\n<14>to");
    expect(await nextBodies(channel, 1)).toEqual(["<14>whole"]);
    await once(socket.resetAndDestroy(), "close");
    await eventually(() =>
      expect(setAside().map(brief)).toEqual([
        ["<14>short", "ERR_TORN_MESSAGE", "127.0.0.1"],
        ["<14>to", "ERR_TORN_MESSAGE", "127.0.0.1"],
      ]),
    );
  });

  test("a message on which format.regex runs out of time", async () => {
    const { port, channel, setAside } = await start(syslogTcp, { "format.regex": "<(1)>(a+a+)+b" });
    const slow = `<1>${"a".repeat(60)}`;
    await talk(port, `${HEADER}before\n${slow}\n${HEADER}after\n`);
    expect(await takeBodies(channel)).toEqual(["before", "after"]);
    expect(setAside().map(brief)).toEqual([[slow, "ERR_PATTERN_TIMEOUT", "127.0.0.1"]]);
  });

  test("events that a channel fails on", async () => {
    const { port, setAside, count } = await start(
      syslogUdp,
      {},
      failing(memoryChannel(), ({ length }) => length > 0),
    );
    await sendDatagrams(port, [`${HEADER}text`]);
    await eventually(() => expect(setAside().map(brief)).toEqual([["text", "ERR_NOT_STORED", "127.0.0.1"]]));
    expect(count("EventDroppedCount")).toBe(0);
  });

  test("events that still wait for room when the agent closes the source", async () => {
    const { port, channel, setAside, close, count } = await start(syslogTcp, {}, memoryChannel(1));
    connect(port, "127.0.0.1")
      .on("error", () => {})
      .write("a\nb\nc\n");
    await eventually(() => expect(count("EventReceivedCount")).toBe(3));
    await close();
    expect(await takeBodies(channel)).toEqual(["a"]);
    expect(setAside().map(brief).sort()).toEqual([
      ["b", "ERR_CLOSED", "127.0.0.1"],
      ["c", "ERR_CLOSED", "127.0.0.1"],
    ]);
  });
});
