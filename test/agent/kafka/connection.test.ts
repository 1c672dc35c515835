import { expect, test } from "vitest";
import { apiVersionsV1 } from "#kafka-library";
import { tcpServer } from "../../../harness/servers.ts";
import { BrokerConnection } from "../../../src/agent/kafka/connection.ts";
import { fakeClock } from "../../support/clock.ts";

test("a TLS handshake that gets no answer ends at the connect timeout", async () => {
  let greeted: () => void;
  const hello = new Promise<void>((resolve) => (greeted = resolve));
  const port = await tcpServer((socket) => socket.once("data", greeted));
  using clock = fakeClock();
  const options = { clientId: "me", tls: {}, connectTimeoutMs: 600_000, requestTimeoutMs: 1 };
  const connection = new BrokerConnection({ host: "127.0.0.1", port }, options);
  const failure = connection.call(apiVersionsV1.api, ["", ""], {}).catch((error) => error);
  await hello;
  await clock.advance(options.connectTimeoutMs + options.requestTimeoutMs);
  expect(await failure).toMatchObject({ code: "ERR_CONNECT", message: expect.stringContaining("timed out") });
});
