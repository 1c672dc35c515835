/** Hadoop's IPC, its data transfer, and their authentication. */
import { readdirSync } from "node:fs";
import { ByteQueue } from "../../../src/base/byte-queue.ts";
import { HowdahError } from "../../../src/base/errors.ts";
import { readBlockReport } from "../../../src/cluster/block-report.ts";
import { Writer } from "../../../src/formats/protobuf/writer.ts";
import { PipelineAck } from "../../../src/hdfs/proto/data-transfer.gen.ts";
import { encodeDelimited, encodeOp, takeDelimited, takeOp } from "../../../src/hdfs/transfer/ops.ts";
import { encodePacketHead, takePackets } from "../../../src/hdfs/transfer/packet.ts";
import { ReplyDecoder } from "../../../src/ipc/client/replies.ts";
import { IpcConnectionContext, RequestHeader, RpcSasl } from "../../../src/ipc/proto/headers.gen.ts";
import { digestLayer } from "../../../src/ipc/sasl/digest-layer.ts";
import { answerChallenge, issueChallenge } from "../../../src/ipc/sasl/digest-md5.ts";
import { Wrapping } from "../../../src/ipc/sasl/wrapping.ts";
import { serverSettings } from "../../../src/ipc/server/options.ts";
import { Session } from "../../../src/ipc/server/session.ts";
import { decodeIdentifier, encodeIdentifier } from "../../../src/ipc/tokens/identifier.ts";
import { encodePreamble, encodeRequest, encodeResponse, IpcFrameDecoder } from "../../../src/ipc/wire.ts";
import { chunksOf, type Targets } from "../target.ts";

const clientId = Buffer.alloc(16, 1);
const request = (callId, ...parts) => encodeRequest({ callId, clientId, retryCount: 0 }, ...parts);
const context = request(
  -3,
  IpcConnectionContext.encode({ userInfo: { effectiveUser: "alice" }, protocol: "p" }),
);
const target = RequestHeader.encode({
  methodName: "m",
  declaringClassProtocolName: "p",
  clientProtocolVersion: 1,
});
const negotiate = request(-33, RpcSasl.encode({ state: "NEGOTIATE", auths: [] }));

const block = { poolId: "BP-1", blockId: 1, generationStamp: 1001, numBytes: 3 };
const token = { identifier: clientId, password: clientId, kind: "k", service: "s" };
const header = { baseHeader: { block, token }, clientName: "client" };
const readBlock = encodeOp("readBlock", { header, offset: 0, len: 3 });
const packet = {
  offsetInBlock: 0,
  seqno: 1,
  last: false,
  sync: true,
  sums: Buffer.alloc(4),
  data: Buffer.from("abc"),
};

const src = new URL("../../../src/", import.meta.url);
const generated = readdirSync(src, { recursive: true, encoding: "utf8" }).filter((path) =>
  /proto\/.*\.gen\.ts$/.test(path),
);
const modules = await Promise.all(generated.sort().map((path) => import(new URL(path, src).href)));
const messages = modules.flatMap((module) => Object.values(module)).filter((value) => value.decode);

/** Fields 1 to 12, each with every wire type, so that any message finds most of its own. */
function everyField(depth: number): Buffer {
  const writer = new Writer();
  for (let field = 1; field <= 12; field++) {
    writer.uint32(field * 8).int32(1);
    if (field <= 4)
      writer
        .uint32(field * 8 + 1)
        .fixed64(1)
        .uint32(field * 8 + 5)
        .fixed32(1);
    if (depth > 0 && field <= 6) writer.uint32(field * 8 + 2).bytes(everyField(depth - 1));
  }
  return writer.finish();
}

const terms = { protocol: "hdfs", serverId: "default", protection: ["privacy", "integrity"] };
const login = { ...terms, username: "name", password: clientId };
const issued = issueChallenge(terms);
const wrapping = (side, cipher) =>
  new Wrapping(digestLayer({ secret: clientId, side, cipher, maxPlainBytes: 60 }), side);

function queued(input: Buffer, take: (queue: ByteQueue) => unknown): void {
  const queue = new ByteQueue();
  for (const chunk of chunksOf(input)) {
    queue.push(chunk);
    while (take(queue));
  }
}

const unwrapping = (cipher) => ({
  samples: [wrapping("client", cipher).wrap(request(1, target, clientId))],
  run(input) {
    const [frames, inner] = [new IpcFrameDecoder(2 ** 27), wrapping("server", cipher)];
    frames.bytes.push(input);
    while (inner.next(frames));
  },
});

export const hadoop: Targets = {
  "ipc-requests": {
    samples: [
      Buffer.concat([encodePreamble(0), context, request(0, target, clientId), request(-4)]),
      Buffer.concat([encodePreamble(0xdf), negotiate, context, request(0, target, clientId)]),
    ],
    run(input) {
      const session = new Session(serverSettings({ services: [] }), { host: "peer", port: 1 }, undefined);
      for (const chunk of chunksOf(input)) {
        session.push(chunk);
        for (let step = session.next(); step; step = session.next()) {
          if (step.kind === "refuse") throw new HowdahError("ERR_REFUSED", step.reason);
          if (step.kind === "call") step.call.parameter.bytes();
        }
      }
    },
  },
  "ipc-replies": {
    samples: [
      encodeResponse({ callId: 1, status: "SUCCESS", clientId, stateId: 5 }, clientId),
      encodeResponse({
        callId: 2,
        status: "ERROR",
        exceptionClassName: "java.io.IOException",
        errorMsg: "No\n\tat here",
      }),
    ],
    run(input) {
      const replies = new ReplyDecoder("peer", clientId, 2 ** 27);
      for (const chunk of chunksOf(input)) {
        replies.push(chunk);
        while (replies.next());
      }
    },
  },
  protobuf: {
    samples: [everyField(0), everyField(2), readBlock.subarray(4)],
    // Each input is decoded and encoded again as every one of the message types.
    maxCpuMs: 50 * messages.length,
    run(input) {
      const failures = messages.flatMap((message) => {
        try {
          message.encode(message.decode(input));
          return [];
        } catch (error) {
          if (error instanceof HowdahError) return error;
          throw error;
        }
      });
      if (failures.length === messages.length) throw failures[0];
    },
  },
  "transfer-ops": { samples: [readBlock], run: (input) => queued(input, takeOp) },
  "transfer-acks": {
    samples: [encodeDelimited(PipelineAck, { seqno: 1, reply: ["SUCCESS", "ERROR"], flag: [0, 1] })],
    run: (input) => queued(input, (queue) => takeDelimited(queue, PipelineAck)),
  },
  "transfer-packets": {
    samples: [Buffer.concat([encodePacketHead(packet), packet.data])],
    run: (input) => queued(input, takePackets),
  },
  "block-report": {
    samples: [new Writer().sint64(1073741825).int64(18).int64(1001).uint32(0).finish()],
    run: (input) => readBlockReport({ blocks: [...input], blocksBuffers: [input] }, () => {}),
  },
  "sasl-challenge": { samples: [issued.challenge], run: (input) => answerChallenge(input, login) },
  "sasl-response": {
    samples: [answerChallenge(issued.challenge, login).response],
    run: (input) => issued.read(input).verify(clientId),
  },
  "sasl-integrity": unwrapping(undefined),
  "sasl-privacy": unwrapping("3des"),
  "token-identifier": {
    samples: [
      encodeIdentifier({
        owner: "a",
        renewer: "b",
        realUser: "",
        issueDate: 1e12,
        maxDate: 2e12,
        sequenceNumber: 1,
        masterKeyId: 300,
      }),
    ],
    run: decodeIdentifier,
  },
};
