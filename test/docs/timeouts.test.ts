import { expect, test } from "vitest";
import { sizeKeys } from "../../src/agent/channels/rules.ts";
import { s3SettingsOf } from "../../src/agent/s3/settings.ts";
import avroSink from "../../src/agent/sinks/avro.ts";
import { HDFS_TIMEOUT_MS, HTTP_TIMEOUT_MS } from "../../src/agent/sinks/files/formats/schema-fetcher.ts";
import hdfsSink from "../../src/agent/sinks/hdfs.ts";
import { HADOOP_TIMING } from "../../src/cluster/namenode/settings.ts";
import { BUDGET_MS } from "../../src/formats/java/regex/budget.ts";
import { Configuration } from "../../src/hdfs/conf/configuration.ts";
import { readSettings } from "../../src/hdfs/conf/settings.ts";
import { stallMs } from "../../src/hdfs/ha/stalls.ts";
import { RENEWAL_INTERVAL_MS } from "../../src/hdfs/lease.ts";
import { ackTimeoutMs } from "../../src/hdfs/transfer/connection.ts";
import { STALL_PROBES } from "../../src/hdfs/transfer/watch.ts";
import { clientSettings } from "../../src/ipc/client/options.ts";
import { KDC_PATIENCE_MS } from "../../src/ipc/client/policies.ts";
import { FRAME_TIMEOUT_MS } from "../../src/net/connection-server.ts";
import { page } from "./manual.ts";

const defaultOf = (keys, name: string) => Number(keys[name].spec.defaultText);

/** Each timeout in milliseconds, as the code has it under these settings. */
function timeouts(conf = {}, callTimeout = defaultOf(hdfsSink.keys, "hdfs.callTimeout")) {
  const client = readSettings(new Configuration(Object.entries(conf)), callTimeout);
  const ipc = clientSettings({ ...client.ipc, user: "user" });
  const ofHop = ["connect-timeout", "request-timeout", "in-doubt-timeout"];
  return {
    "Pattern search": BUDGET_MS,
    "keep-alive": 1000 * defaultOf(sizeKeys({ capacity: 1, transactionCapacity: 1 }), "keep-alive"),
    ...Object.fromEntries(ofHop.map((name) => [name, defaultOf(avroSink.keys, name)])),
    "Unfinished frame": FRAME_TIMEOUT_MS,
    "Schema over HTTP": HTTP_TIMEOUT_MS,
    "Schema on HDFS": HDFS_TIMEOUT_MS,
    "Silent S3 server": s3SettingsOf(new Configuration([]), "lake").http.idleTimeoutMs,
    "hdfs.callTimeout": callTimeout,
    // The silence, the probe, and the pause between two looks for a silence. Likewise for the NameNode.
    "Silent DataNode": 2.1 * client.probeMs,
    "Stalled transfer": (STALL_PROBES + 0.1) * client.probeMs,
    // Then a setup, which is noticed in the same way, and one of each node alone.
    "Hung disk": (STALL_PROBES + 0.1) * client.probeMs + 2.1 * client.probeMs,
    "Stalled NameNode": 3.2 * stallMs(client.ipc, callTimeout),
    "dfs.client.datanode-restart.timeout": client.datanodeRestartMs,
    "dfs.client.socket-timeout": client.socketTimeoutMs,
    "Ack from the next node": ackTimeoutMs(client.socketTimeoutMs, 2),
    "Ack from the pipeline": ackTimeoutMs(client.socketTimeoutMs, 3),
    "hadoop.security.kms.client.timeout": client.kmsTimeoutMs,
    "KDC away": KDC_PATIENCE_MS,
    "Lease renewal": RENEWAL_INTERVAL_MS,
    "Soft lease limit": HADOOP_TIMING.softLeaseMs,
    "ipc.client.connect.timeout": ipc.connectTimeoutMs,
    "ipc.client.rpc-timeout.ms": ipc.timeoutMs,
  };
}

const rows = page("docs/timeouts.md")
  .text.split("\n")
  .filter((line) => /^\|.*\d s \|/.test(line))
  .map((line) => line.replaceAll("`", "").split(/ *\| */))
  .map(([, , name, seconds, , outer]) => ({ name, ms: 1000 * Number.parseFloat(seconds), outer }));

test("the table has each timeout, with the default that the code has", () => {
  expect(Object.fromEntries(rows.map(({ name, ms }) => [name, ms]))).toEqual(timeouts());
});

test("each timeout fires before those around it", () => {
  const ms = timeouts();
  for (const { name, outer } of rows) {
    for (const around of outer.split(", ").filter(Boolean))
      expect(ms[name], `${name} before ${around}`).toBeLessThan(ms[around]);
  }
  expect(2 * ms["Ack from the pipeline"]).toBeLessThan(ms["hdfs.callTimeout"]);
});

test.each([5000, 10_000, 30_000, 60_000, 600_000])(
  "a peer that stops is found in time when a key is %i",
  (value) => {
    const underSink = timeouts({}, value);
    for (const name of [
      "Silent DataNode",
      "Stalled transfer",
      "Stalled NameNode",
      "dfs.client.datanode-restart.timeout",
    ])
      expect(underSink[name], name).toBeLessThan(value);
    const underClient = timeouts({
      "dfs.client.socket-timeout": `${value}`,
      "ipc.client.rpc-timeout.ms": `${value}`,
    });
    for (const name of ["Silent DataNode", "Hung disk", "Stalled NameNode"])
      expect(underClient[name], name).toBeLessThan(value);
  },
);
