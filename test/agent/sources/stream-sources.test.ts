import { once } from "node:events";
import { readFileSync } from "node:fs";
import { request } from "node:https";
import { connect } from "node:net";
import { setImmediate } from "node:timers/promises";
import { describe, expect, test } from "vitest";
import { freePort } from "../../../harness/ports.ts";
import exec from "../../../src/agent/sources/exec.ts";
import http from "../../../src/agent/sources/http.ts";
import netcat from "../../../src/agent/sources/netcat.ts";
import netcatUdp from "../../../src/agent/sources/netcat-udp.ts";
import seq from "../../../src/agent/sources/seq.ts";
import { yearlessTime } from "../../../src/agent/sources/syslog/times.ts";
import multiport from "../../../src/agent/sources/syslog-multiport.ts";
import syslogTcp from "../../../src/agent/sources/syslog-tcp.ts";
import syslogUdp from "../../../src/agent/sources/syslog-udp.ts";
import { sendDatagrams, talk } from "../../support/senders.ts";
import { password, tlsFile } from "../../support/tls.ts";
import { eventually, numbered } from "../support.ts";
import {
  drainSource,
  failing,
  memoryChannel,
  nextBodies,
  nextEvents,
  runSource,
  takeBodies,
} from "./source-rig.ts";

const LOOPBACK = { bind: "127.0.0.1", host: "127.0.0.1", port: 0, ports: 0 };
const TLS = { ssl: true, keystore: tlsFile("server.p12"), "keystore-password": password };

async function start(component, keys = {}, channel = memoryChannel()) {
  return { ...(await runSource(component, { ...LOOPBACK, ...keys }, [channel])), channel };
}

describe.each([
  ["netcat", netcat, {}],
  ["syslogtcp", syslogTcp, {}],
  ["syslogtcp with TLS", syslogTcp, TLS],
  ["multiport_syslogtcp with TLS", multiport, TLS],
])("%s", (_, component, keys) => {
  test("a full channel slows the sender and drops nothing, nor is a last line with no end", async () => {
    const { port, channel, count } = await start(component, keys, memoryChannel(7));
    const lines = numbered(300).map((line) => line.padEnd(400));
    const talking = talk(port, lines.join("\n"), keys.ssl);
    await eventually(() => expect(channel.size).toBeGreaterThan(0));
    expect(await nextBodies(channel, 300)).toEqual(lines);
    await talking;
    expect(count("EventDroppedCount")).toBe(0);
  });
});

describe("netcat", () => {
  test("answers OK only for a line that is stored, and a stop answers for those in hand", async () => {
    const { port, channel, stop, count } = await start(netcat, {}, memoryChannel(1));
    const socket = connect(port, "127.0.0.1");
    const answers = socket.toArray();
    socket.write("a\nb\nc\ntorn");
    await eventually(() => expect(count("EventReceivedCount")).toBe(3));
    const stopping = stop();
    expect(await nextBodies(channel, 3)).toEqual(["a", "b", "c"]);
    await stopping;
    expect([(await answers).join(""), channel.size]).toEqual(["OK\nOK\nOK\n", 0]);
  });

  test("says why a line was not taken", async () => {
    const channel = failing(memoryChannel(1), (batch) => String(batch.body(0)) === "bad");
    const { port, troubles } = await start(netcat, { "ack-every-event": false }, channel);
    expect(await talk(port, `bad\ngood\n${"x".repeat(1e6)}`)).toMatch(
      /^FAILED: Refused\nFAILED: Event exceeds .*512/,
    );
    expect(await takeBodies(channel)).toEqual(["good"]);
    expect(troubles().at(-1)).toMatch(/over max-line-length/);
  });

  test("a last line with no end has the same limit, and a refused line is not set aside", async () => {
    const { port, channel, setAside } = await start(netcat, { "max-line-length": 4 });
    expect(await talk(port, "€€€\n€€€")).toBe("OK\nOK\n");
    expect(await talk(port, "abc\nabcd")).toMatch(/^OK\nFAILED: Event exceeds/);
    expect([await takeBodies(channel), setAside()]).toEqual([["€€€", "€€€", "abc"], []]);
  });

  test("a connection that is reset leaves no torn line", async () => {
    const { port, channel, report } = await start(netcat);
    const socket = connect(port, "127.0.0.1");
    socket.write("whole\nto");
    await once(socket, "data");
    socket.resetAndDestroy();
    await eventually(() => expect(report.readings().gauges.get("OpenConnectionCount")).toBe(0));
    expect(await takeBodies(channel)).toEqual(["whole"]);
  });
});

describe("UDP", () => {
  test("netcatudp keeps every line of a datagram", async () => {
    const { port, channel } = await start(netcatUdp);
    await sendDatagrams(port, ["a\nb\n", "", "c"]);
    expect(await nextBodies(channel, 4)).toEqual(["a", "b", "", "c"]);
  });

  test("past its queue, it counts what it drops", async () => {
    const { port, channel, count, troubles } = await start(netcatUdp, {}, memoryChannel(1));
    while (count("EventDroppedCount") === 0) {
      await sendDatagrams(port, [Buffer.alloc(60_000)]);
      await setImmediate();
    }
    expect(troubles()).toEqual([expect.stringMatching(/datagrams are dropped/)]);
    expect(await nextEvents(channel, 140)).toHaveLength(140);
  });

  test("a port that is taken keeps the source from starting", async () => {
    const { port } = await start(syslogUdp);
    await expect(start(syslogUdp, { port })).rejects.toThrow(/the port is in use/);
  });
});

describe("syslog", () => {
  test("a message keeps its zone, its bytes and its further lines, and nothing of the one before", async () => {
    const { port, channel } = await start(syslogUdp);
    const first = Buffer.from("<14>1 2003-10-11T22:14:15.5+02:00 web caf\xe9\n  at line 2\n", "latin1");
    await sendDatagrams(port, [first, "<3>bare"]);
    const timestamp = String(Date.UTC(2003, 9, 11, 20, 14, 15, 500));
    expect(await nextEvents(channel, 2)).toEqual([
      {
        headers: { Facility: "1", Severity: "6", priority: "14", version: "1", host: "web", timestamp },
        body: Buffer.from("caf\xe9\n  at line 2", "latin1"),
      },
      { headers: { Facility: "0", Severity: "3" }, body: Buffer.from("<3>bare") },
    ]);
  });

  test.each([
    ["Dec 31 23:59:59", "2027-01-01", "2026-12-31T23:59:59Z"],
    ["Jan  1 00:00:01", "2026-12-31", "2027-01-01T00:00:01Z"],
    ["Mar  1 00:00:00", "2026-08-01", "2026-03-01T00:00:00Z"],
  ])("%s, received on %s, is %s", (written, now, meant) => {
    expect(yearlessTime(written, "UTC", Date.parse(now))).toBe(Date.parse(meant));
  });

  test("multiport_syslogtcp listens on all its ports or on none", async () => {
    const [{ port: taken }, free] = [await start(syslogTcp), await freePort()];
    await expect(start(multiport, { ports: `${free} ${taken}` })).rejects.toThrow(/in use/);
    await expect(talk(free, "")).rejects.toThrow(/ECONNREFUSED/);
  });
});

describe("http", () => {
  test("its status says whether to try again, and only 200 stores events", async () => {
    const { port, channel, count } = await start(http, {}, memoryChannel(2));
    const send = async (body, method = "POST") =>
      (
        await fetch(`http://127.0.0.1:${port}`, {
          method,
          body,
          headers: { "content-type": "application/json" },
        })
      ).status;
    for (const bad of [
      "",
      "[null]",
      '["a"]',
      '[{"body":"a',
      '[{"headers":[]}]',
      "[".repeat(1e5),
      '"\\'.repeat(1e5),
    ]) {
      expect(await send(bad)).toBe(400);
    }
    expect(await send("[{}]", "PUT")).toBe(405);
    expect(await send("[{},{},{}]")).toBe(413);
    expect(await talk(port, "POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 99999999\r\n\r\n")).toMatch(
      /^HTTP\/1.1 413/,
    );
    expect(await send('[{"body":"é"},{}]')).toBe(200);
    expect(await send("[{}]")).toBe(503);
    expect([await takeBodies(channel), count("AppendBatchAcceptedCount")]).toEqual([["é", ""], 1]);
  });

  test("takes TLS by the older keys, and a BLOB with no mandatory parameters", async () => {
    const keys = { enableSSL: true, keystore: TLS.keystore, keystorePassword: password, handler: "BLOB" };
    const { port, channel } = await start(http, keys);
    const options = {
      host: "127.0.0.1",
      port,
      method: "POST",
      path: "/?a=b",
      ca: readFileSync(tlsFile("ca.pem")),
    };
    const [response] = await once(request(options).end("blob"), "response");
    expect(response.resume().statusCode).toBe(200);
    expect(await nextEvents(channel, 1)).toEqual([{ headers: { a: "b" }, body: Buffer.from("blob") }]);
  });
});

describe("exec", () => {
  const shell = "/bin/sh -c";

  test("a full channel slows the command and drops nothing", async () => {
    const { channel } = await start(exec, { command: "seq  0 19999", batchSize: 100 }, memoryChannel(100));
    expect((await nextBodies(channel, 20_000)).join()).toBe([...Array(20_000).keys()].join());
  });

  test("restarts, and logs standard error", async () => {
    const keys = {
      shell,
      command: "echo out; echo err >&2",
      restart: true,
      restartThrottle: 1,
      logStdErr: true,
    };
    const { channel, log } = await start(exec, keys);
    expect(await nextBodies(channel, 2)).toEqual(["out", "out"]);
    expect(log).toContain("info Standard error: err");
  });

  test("says why a command failed", async () => {
    const failed = await drainSource(exec, { shell, command: "echo oops >&2; exit 3" }, [memoryChannel()]);
    expect(failed.troubles()).toEqual(["error The command ended with code 3 (oops)."]);
    const missing = await drainSource(exec, { command: "/no/such/program" }, [memoryChannel()]);
    expect(missing.error.message).toMatch(/Cannot run \/no\/such\/program/);
  });

  test("a stop ends all of a pipeline, and keeps its last words", async () => {
    const command = "trap 'echo bye' TERM; (echo ready; exec sleep 600) | cat";
    const { channel, stop } = await start(exec, { shell, command });
    expect(await nextBodies(channel, 1)).toEqual(["ready"]);
    await stop();
    expect(await takeBodies(channel)).toEqual(["bye"]);
  });
});

test("seq counts on through a full channel", async () => {
  const { channel, ended } = await start(seq, { totalEvents: 5, batchSize: 2 }, memoryChannel(2));
  expect(await nextBodies(channel, 5)).toEqual(["0", "1", "2", "3", "4"]);
  await ended;
  expect(channel.size).toBe(0);
});
