import { createServer, type Server, type Socket } from "node:net";
import { codeOf, messageOf, TransportError } from "../../base/errors.ts";
import { BlockOpResponse } from "../../hdfs/proto/data-transfer.gen.ts";
import type { TransferConnection } from "../../hdfs/transfer/connection.ts";
import { encodeDelimited, type Op, takeOp } from "../../hdfs/transfer/ops.ts";
import { formatAddress } from "../../net/address.ts";
import { blockChecksum } from "./block-checksum.ts";
import type { DataNodeContext, Respond } from "./context.ts";
import { transferBlock } from "./copy-block.ts";
import { readBlock } from "./send-block.ts";
import { BadLinkError, writeBlock } from "./write-block.ts";

/** Hadoop's limit on writes to a socket. A client may block its own event loop, or pause a stream, that long. */
const TIMEOUT_MS = 480_000;
const MAX_CONNECTIONS = 8192;
const STATUSES: Record<string, BlockOpResponse["status"]> = {
  ERR_UNSUPPORTED: "ERROR_UNSUPPORTED",
  ERR_INVALID_TOKEN: "ERROR_ACCESS_TOKEN",
};

/** A DataNode's data port. */
export function createTransferServer(context: DataNodeContext): Server {
  // Rust's client closes its half after the last packet, and then waits for the acks.
  const server = createServer({ noDelay: true, keepAlive: true, allowHalfOpen: true }, (socket) =>
    context.background(serve(context, socket), "A block transfer failed."),
  );
  server.maxConnections = MAX_CONNECTIONS;
  return server;
}

async function serve(context: DataNodeContext, socket: Socket): Promise<void> {
  const address = formatAddress({ host: socket.remoteAddress ?? "", port: socket.remotePort ?? 0 });
  const connection = context.adopt(socket, { peer: "the client", address, timeoutMs: TIMEOUT_MS });
  let hasResponded = false;
  const respond: Respond = (response) => {
    hasResponded = true;
    connection.send(encodeDelimited(BlockOpResponse, { status: "SUCCESS", ...response }));
  };
  try {
    if (context.guard) await context.guard.accept(connection);
    for (let op: Op | undefined; op?.name !== "writeBlock"; ) {
      hasResponded = false;
      op = await connection.receive(takeOp);
      context.guard?.check(op);
      await perform(context, connection, op, respond);
    }
  } catch (error) {
    // Once a transfer has begun, the protocol has no place for a reason. A peer that leaves needs none.
    if (!hasResponded) connection.send(encodeDelimited(BlockOpResponse, responseTo(error)));
    else if (!(error instanceof TransportError) && codeOf(error) !== "ERR_INTERRUPTED") throw error;
  } finally {
    connection.end();
  }
}

async function perform(
  context: DataNodeContext,
  connection: TransferConnection,
  op: Op,
  respond: Respond,
): Promise<void> {
  switch (op.name) {
    case "readBlock":
      return readBlock(context, connection, op.request, respond);
    case "writeBlock":
      return writeBlock(context, connection, op.request, respond);
    case "blockChecksum":
      return respond({ checksumResponse: await blockChecksum(context, op.request) });
    case "transferBlock":
      await transferBlock(context, op.request);
      return respond();
  }
}

function responseTo(error: unknown): BlockOpResponse {
  return {
    status: STATUSES[codeOf(error) ?? ""] ?? "ERROR",
    firstBadLink: error instanceof BadLinkError ? error.link : "",
    message: messageOf(error),
  };
}
