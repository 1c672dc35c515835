import { once } from "node:events";
import { type AddressInfo, connect, createServer, type Socket } from "node:net";

const CALLS = { 0: "Produce", 1: "Fetch", 8: "OffsetCommit", 11: "JoinGroup", 26: "EndTxn" };

/** `refuse` hangs up before the broker has the call, and `lose` before the client has the answer. */
export type Fault = "refuse" | "lose" | ((answer: Buffer) => void);

export type KafkaProxy = Awaited<ReturnType<typeof startKafkaProxy>>;

function onFrames(socket: Socket, onFrame: (frame: Buffer) => void) {
  let held = Buffer.alloc(0);
  socket.setNoDelay(true).on("error", () => {});
  socket.on("data", (chunk) => {
    held = Buffer.concat([held, chunk]);
    while (held.length >= 4 && held.length >= 4 + held.readUInt32BE()) {
      const frame = held.subarray(0, 4 + held.readUInt32BE());
      held = held.subarray(frame.length);
      onFrame(frame);
    }
  });
}

/** Stands in front of a broker, and breaks the calls that `faultFor` picks. Java's clients pass untouched. */
export async function startKafkaProxy(brokerPort: number) {
  const proxy = {
    port: 0,
    faultFor: (_call: string | undefined, _clientId: string, _request: Buffer): Fault | undefined | false =>
      undefined,
    close: () => void server.close(),
  };
  const server = createServer((client) => {
    const broker = connect(brokerPort, "127.0.0.1");
    const faults = new Map<number, Fault | undefined | false>();
    client.on("close", () => broker.destroySoon());
    broker.on("close", () => client.destroySoon());
    onFrames(client, (request) => {
      const clientId = request.toString("utf8", 14, 14 + request.readInt16BE(12));
      const fault =
        clientId.startsWith("howdah") && proxy.faultFor(CALLS[request.readInt16BE(4)], clientId, request);
      if (fault === "refuse") return void client.destroy();
      faults.set(request.readInt32BE(8), fault);
      broker.write(request);
    });
    onFrames(broker, (answer) => {
      const fault = faults.get(answer.readInt32BE(4));
      if (fault === "lose") return void client.destroy();
      if (typeof fault === "function") fault(answer);
      client.write(answer);
    });
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  proxy.port = (server.address() as AddressInfo).port;
  return proxy;
}
