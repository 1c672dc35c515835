import { createSocket } from "node:dgram";
import { once } from "node:events";
import { isIPv6 } from "node:net";
import { type Address, formatAddress } from "../../../net/address.ts";
import { cannotListen } from "../../../net/listen.ts";
import type { Source, SourceContext } from "../../contracts/source.ts";
import { type Received, StreamIntake } from "./intake.ts";

const MAX_QUEUED_BYTES = 8 * 1024 * 1024;
/** What a datagram costs to hold, beside its bytes. */
const OVERHEAD_BYTES = 256;
/** Each byte may be a line, and each line takes its headers. */
const BYTES_AT_ONCE = 1024 * 1024;
const WARNING_GAP_MS = 60_000;

export interface Datagram {
  readonly bytes: Buffer;
  readonly address: string;
  /** The address with the port. */
  readonly sender: string;
}

export type DatagramReader = (datagrams: readonly Datagram[]) => Received | Promise<Received>;

/** Nothing slows a sender of datagrams. They queue while the channel is full, and then are dropped and counted. */
export async function listenOnUdp(
  at: Address,
  read: DatagramReader,
  context: SourceContext,
): Promise<Source> {
  const { report } = context;
  const intake = new StreamIntake(context);
  const queue: Datagram[] = [];
  let queuedBytes = 0;
  let storing: Promise<void> | undefined;
  let warnAt = 0;

  async function store(): Promise<void> {
    while (queue.length > 0) {
      let [count, taken] = [0, 0];
      while (count < queue.length && taken < BYTES_AT_ONCE)
        taken += (queue[count++] as Datagram).bytes.length + OVERHEAD_BYTES;
      await intake.put(await read(queue.splice(0, count)));
      queuedBytes -= taken;
    }
    storing = undefined;
  }

  function drop(): void {
    report.count("EventDroppedCount");
    if (performance.now() < warnAt) return;
    warnAt = performance.now() + WARNING_GAP_MS;
    report.warn("The channel is too slow or full, so datagrams are dropped. EventDroppedCount counts them.");
  }

  const socket = createSocket({ type: isIPv6(at.host) ? "udp6" : "udp4", recvBufferSize: 4 * 1024 * 1024 });
  socket.on("message", (bytes, { address, port }) => {
    if (queuedBytes >= MAX_QUEUED_BYTES) return drop();
    queue.push({ bytes, address, sender: formatAddress({ host: address, port }) });
    queuedBytes += bytes.length + OVERHEAD_BYTES;
    storing ??= store();
  });
  const listening = once(socket, "listening");
  socket.bind(at.port, at.host);
  await listening.catch((cause: unknown) => {
    socket.close();
    throw cannotListen(at, cause);
  });
  socket.on("error", (error) => report.refused(error, "A datagram was not received."));
  const address = { host: at.host, port: socket.address().port };
  report.info(`Listening on ${formatAddress(address)} (UDP).`);
  let closing: Promise<unknown> | undefined;
  const stopListening = (): Promise<unknown> => (closing ??= once(socket.close(), "close"));
  return {
    address,
    async stop(): Promise<void> {
      await stopListening();
      await storing;
    },
    async close(): Promise<void> {
      await stopListening();
      await intake.close(storing);
    },
  };
}
