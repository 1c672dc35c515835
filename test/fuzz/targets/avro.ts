/** Avro RPC, from either end. */
import { Duplex } from "node:stream";
import { setImmediate } from "node:timers/promises";
import { SchemaService } from "../../../src/avro/schema/schema-service.ts";
import { ServerConnection } from "../../../src/avro/server/connection.ts";
import { AvroReader, encodeMap } from "../../../src/avro/wire/binary.ts";
import {
  encodeCall,
  encodeHandshakeRequest,
  encodeHandshakeResponse,
  outcomes,
  readMetadata,
  readOutcome,
} from "../../../src/avro/wire/envelope.ts";
import { encodeFrame } from "../../../src/avro/wire/frames.ts";
import { ClientHandshake, ServerHandshake } from "../../../src/avro/wire/handshake.ts";
import { FrameBudget } from "../../../src/base/frame-budget.ts";
import { EventBatch } from "../../../src/flume/events/batch.ts";
import { decodeIdentities } from "../../../src/flume/identities.ts";
import { flumeService } from "../../../src/flume/protocol.ts";
import { isJavaHello } from "../../../src/net/tls/client-hello.ts";
import { chunksOf, neverFails, type Targets } from "../target.ts";
import { RECORD, RECORD_BYTES } from "./records.ts";

const events = EventBatch.from([{ headers: { a: "b", timestamp: "1" }, body: "one" }, { body: "" }]);
const batch = flumeService.messages.get("appendBatch").encodeRequest(events);
const metadata = new Map([
  ["howdah.events.1", Buffer.from(`${"a".repeat(32)} 7 0`)],
  ["howdah.chain", Buffer.from("chain")],
]);
const { hash } = flumeService;
const handshake = encodeHandshakeRequest({ clientHash: hash, clientText: undefined, serverHash: hash });

const service = new SchemaService({
  protocol: "P",
  namespace: "n",
  types: [RECORD, { type: "error", name: "Failure", fields: [{ name: "why", type: "string" }] }],
  messages: {
    echo: { request: [{ name: "value", type: "R" }], response: "R", errors: ["Failure"] },
    tell: { request: [{ name: "limit", type: "double", default: 1 }], response: "null", "one-way": true },
  },
});
const echo = service.messages.get("echo");

/** Serves one connection, and throws what the server would log. */
async function serve(input: Buffer): Promise<void> {
  const errors = [];
  const socket = new Duplex({ read() {}, write: (_chunk, _encoding, done) => done() });
  const parts = {
    handshake: new ServerHandshake(flumeService),
    budget: new FrameBudget(2 ** 27),
    maxFrameBytes: 2 ** 26,
    maxCallsPerConnection: 1,
    frameTimeoutMs: 60_000,
    keepsOrder: true,
    signal: new AbortController().signal,
    handle(request, context) {
      decodeIdentities(context.metadata);
      Array.from(request);
      return "OK";
    },
    report: (error) => errors.push(error),
  };
  const ended = new Promise(
    (resolve) => new ServerConnection(socket, { host: "peer", port: 1 }, parts, resolve),
  );
  for (const chunk of chunksOf(input)) socket.push(chunk);
  await setImmediate();
  socket.destroy();
  await ended;
  if (errors.length > 0) throw errors[0];
}

const firstCall = [handshake, ...encodeCall("appendBatch", metadata, batch)];

export const avro: Targets = {
  "avro-frames": {
    samples: [
      Buffer.concat([
        ...encodeFrame(0, firstCall),
        ...encodeFrame(1, encodeCall("append", undefined, [events.slice(0, 1).bytes])),
      ]),
    ],
    run: serve,
  },
  "avro-call": {
    samples: [Buffer.concat(firstCall)],
    run: (input) => serve(Buffer.concat(encodeFrame(0, [input]))),
  },
  "avro-reply": {
    samples: [
      outcomes.response([RECORD_BYTES]),
      outcomes.systemError("no"),
      outcomes.declaredError([Buffer.of(2, 2, 97)]),
    ].map((outcome) =>
      Buffer.concat([encodeHandshakeResponse("BOTH", service), encodeMap(metadata), ...outcome]),
    ),
    async run(input) {
      const reader = new AvroReader(input);
      await new ClientHandshake(service).accept(reader);
      readMetadata(reader);
      readOutcome(reader, echo, "peer");
    },
  },
  "avro-protocol": {
    samples: [service.text],
    async run(input) {
      const codec = (await service.resolve(input.toString())).get("echo");
      if (codec instanceof Error) throw codec;
      codec.decodeRequest(new AvroReader(RECORD_BYTES));
    },
  },
  "flume-protocol": {
    samples: [flumeService.text],
    async run(input) {
      const codec = (await flumeService.resolve(input.toString())).get("appendBatch");
      if (codec instanceof Error) throw codec;
      Array.from(codec.decodeRequest(new AvroReader(Buffer.concat(batch))));
    },
  },
  "tls-hello": {
    samples: [
      Buffer.from(`16030300400100003c0303${"00".repeat(32)}000002c02f01000009000a00000011000100`, "hex"),
    ],
    run: neverFails(isJavaHello),
  },
};
