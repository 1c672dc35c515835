import { expect, test, vi } from "vitest";
import { startJavaAgent } from "../../harness/peers/java-flume.ts";
import { freePort } from "../../harness/ports.ts";
import {
  avroSink,
  avroSource,
  flow,
  numbered,
  receiver,
  runConfig,
  runFlow,
  send,
} from "../agent/support.ts";
import { recordsIn } from "../support/aside.ts";
import { tempDir } from "../support/temp.ts";

/** The example of Flume's guide. */
const httpSink = (port) => ({
  type: "http",
  endpoint: `http://127.0.0.1:${port}/someuri`,
  connectTimeout: 20_000,
  requestTimeout: 20_000,
  acceptHeader: "application/json",
  contentTypeHeader: "application/json",
  ...{ defaultBackoff: true, defaultRollback: true, defaultIncrementMetrics: false },
  ...{ "backoff.4XX": false, "rollback.4XX": false, "incrementMetrics.4XX": true },
  ...{ "backoff.200": false, "rollback.200": false, "incrementMetrics.200": true },
});
const spillable = () => ({
  type: "SPILLABLEMEMORY",
  memoryCapacity: 10_000,
  overflowCapacity: 1e6,
  checkpointDir: tempDir(),
  dataDirs: tempDir(),
  minimumRequiredSpace: 1,
});
const httpSource = (port) => ({ type: "http", bind: "127.0.0.1", port });
const asJson = (body) => JSON.stringify([{ headers: { größe: "🐘" }, body }]);

test("our http sink reaches Flume's source, and its sink our source, each from a spillable channel", async () => {
  const [end, into, outOf] = [await receiver(), await freePort(), await freePort()];
  await runFlow({ source: httpSource(outOf), sink: avroSink(end.port) });
  const config = flow({ source: httpSource(into), channel: spillable(), sink: httpSink(outOf) });
  await using _flume = await startJavaAgent({ peer: "flume-http-sink", config, name: "a", ports: [into] });
  const aside = tempDir();
  const front = await runConfig(
    `${flow({ source: avroSource, channel: spillable(), sink: httpSink(into) })}\na.aside.dir = ${aside}`,
  );

  // Each http source takes one layer of JSON off.
  await send(front.agent, ["not JSON", ...numbered(20).map((line) => asJson(asJson(line)))]);
  await vi.waitFor(() => expect(end.bodies()).toEqual(numbered(20)), 60_000);
  expect(end.events[0].headers).toEqual(new Map([["größe", "🐘"]]));
  const records = recordsIn(aside).map(({ event, reason }) => [String(event.body), reason.message]);
  expect(records).toEqual([["not JSON", expect.stringMatching(/answered 400/)]]);
});
