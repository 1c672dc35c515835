import { onTestFinished } from "vitest";
import { createIpcServer, defineService, IpcClient, implement } from "../../src/ipc/index.ts";

const text = {
  encode: (value: string) => Buffer.from(value),
  decode: (bytes) => Buffer.from(bytes).toString(),
};
const codecs = { request: text, response: text };

/** The layer does not look inside a parameter, so plain text will do for a message. */
export const Echo = defineService({
  protocol: "test.Echo",
  methods: { echo: codecs, read: codecs, add: codecs, unsafe: codecs, msync: codecs },
  idempotent: ["echo", "msync"],
  readOnly: ["read"],
  atMostOnce: ["add"],
});

export async function serve(handlers = {}, options = {}) {
  const services = [implement(Echo, { echo: (request) => request, ...handlers })];
  const server = await createIpcServer({ services, ...options });
  onTestFinished(() => server.close({ timeoutMs: 0 }));
  return server;
}

export function newClient(options = {}) {
  const client = new IpcClient({ user: "alice", ...options });
  onTestFinished(() => client.close());
  return client;
}
