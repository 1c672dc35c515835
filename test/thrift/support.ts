import { onTestFinished } from "vitest";
import { createThriftEventServer } from "../../src/flume/thrift/server.ts";

export const thriftSource = { type: "thrift", bind: "127.0.0.1", port: 0 };
export const thriftSink = (port) => ({ type: "thrift", hostname: "127.0.0.1", port });

/** A Thrift source that keeps what it is sent. `before` may wait, or throw to answer FAILED. */
export async function thriftReceiver({ before = () => {}, ...options } = {}) {
  const [events, errors] = [[], []];
  const server = await createThriftEventServer({
    async onBatch(batch, call) {
      await before(batch, call);
      events.push(...batch);
    },
    onError: (error) => errors.push(error),
    ...options,
  });
  onTestFinished(() => server.close({ timeoutMs: 0 }));
  const { port } = server.address;
  return {
    server,
    port,
    host: `127.0.0.1:${port}`,
    events,
    errors,
    bodies: () => events.map(({ body }) => String(body)),
  };
}
