/** Thrift, from either end. */
import { Duplex } from "node:stream";
import { setImmediate } from "node:timers/promises";
import { ByteQueue } from "../../../src/base/byte-queue.ts";
import { FrameBudget } from "../../../src/base/frame-budget.ts";
import { append, appendBatch } from "../../../src/flume/thrift/protocol.ts";
import { ThriftServerConnection } from "../../../src/thrift/server/connection.ts";
import { encodeSaslStep, takeSaslStep } from "../../../src/thrift/wire/frames.ts";
import { decodeReply } from "../../../src/thrift/wire/messages.ts";
import { bytes, calls, decodeCall, encodeCall, framed } from "../../thrift/samples.ts";
import { chunksOf, type Targets } from "../target.ts";

/** Serves one connection, and throws what the server would log. */
async function serve(input: Buffer): Promise<void> {
  const errors = [];
  const socket = new Duplex({ read() {}, write: (_chunk, _encoding, done) => done() });
  const { ended } = new ThriftServerConnection(
    socket,
    { host: "peer", port: 1 },
    {
      budget: new FrameBudget(2 ** 27),
      maxFrameBytes: 2 ** 26,
      frameTimeoutMs: 60_000,
      service: { methods: [append, appendBatch], handle: async (batch) => Array.from(batch) && "OK" },
      report: (error) => errors.push(error),
    },
  );
  for (const chunk of chunksOf(input)) socket.push(chunk);
  await setImmediate();
  socket.destroy();
  await ended;
  if (errors.length > 0) throw errors[0];
}

export const thrift: Targets = {
  "thrift-frames": {
    samples: [
      Buffer.concat(
        [calls.compact, bytes("82 21 02 06 'append' 1c 1b 00 18 00 00 00"), calls.binary].map((call) =>
          framed(call),
        ),
      ),
    ],
    run: serve,
  },
  "thrift-call": {
    samples: Object.values(calls),
    run(input) {
      const batch = decodeCall(input);
      for (const protocol of ["compact", "binary"]) {
        const again = decodeCall(encodeCall(protocol, batch).subarray(4));
        if (!again.bytes.equals(batch.bytes)) throw new Error(`The events changed in ${protocol}`);
      }
    },
  },
  "thrift-reply": {
    samples: [
      "82 41 01 06 'append' 05 00 00 00",
      "82 61 01 06 'append' 18 04 'oops' 15 0c 00",
      "80010002 00000006 'append' 00000001 08 0000 00000001 00",
    ].map(bytes),
    run: (input) => decodeReply(input, 1, append.result),
  },
  "thrift-sasl": {
    samples: [
      Buffer.concat([encodeSaslStep(1, "GSSAPI"), encodeSaslStep(2, "token"), encodeSaslStep(5, "")]),
    ],
    run(input) {
      const queue = new ByteQueue();
      for (const chunk of chunksOf(input)) {
        queue.push(chunk);
        while (takeSaslStep(queue));
      }
    },
  },
};
