import { expect, test } from "vitest";
import { sharedHdfs } from "../../harness/peers/shared-hdfs.ts";
import { freePort } from "../../harness/ports.ts";
import { tcpProxy } from "../../harness/servers.ts";
import { createRpcClient } from "../../src/flume/index.ts";
import { connect } from "../../src/hdfs/index.ts";
import { avroSource, eventually, runFlow } from "../agent/support.ts";

test("a file whose close failed is cut back and renamed, and its batch is stored once", async () => {
  await using hdfs = await connect(undefined, { confDir: (await sharedHdfs()).confDir });
  const namenode = Number(new URL(hdfs.uri).port);
  const proxy = await tcpProxy(namenode);
  const { agent, log, troubles } = await runFlow({
    source: avroSource,
    sink: {
      type: "hdfs",
      "hdfs.path": `hdfs://127.0.0.1:${proxy.port}/sink-outage`,
      "hdfs.fileType": "DataStream",
      "hdfs.rollCount": 2,
      "hdfs.rollInterval": 0,
      "hdfs.callTimeout": 8000,
    },
  });
  const stored = async () => {
    const names = await hdfs.readdir("/sink-outage");
    const texts = await Promise.all(names.map((name) => hdfs.readFile(`/sink-outage/${name}`, "utf8")));
    return { names, text: texts.join("") };
  };
  await using client = createRpcClient({
    hosts: "h",
    "hosts.h": `127.0.0.1:${agent.addresses.get("r").port}`,
  });
  // The first file is renamed only after the commit, so by then "c" is committed to the second.
  await client.appendBatch([{ body: "a" }, { body: "b" }, { body: "c" }]);
  await eventually(async () => expect((await stored()).names[0]).toMatch(/\d$/));

  proxy.targetPort = await freePort();
  proxy.cut();
  await client.append({ body: "d" });
  await eventually(() => expect(troubles()).not.toEqual([]));
  proxy.targetPort = namenode;
  await eventually(() => expect(log).toContain("info sink k: Delivering again."));

  expect(await agent.stop()).toEqual({ isComplete: true });
  const { names, text } = await stored();
  expect(names).toEqual(Array(3).fill(expect.stringMatching(/^FlumeData\.\d+$/)));
  expect(text).toBe("a\nb\nc\nd\n");
  expect(troubles()).toHaveLength(1);
});
