import type { Socket } from "node:net";
import { messageOf } from "../../../base/errors.ts";
import { linesOf } from "../../framing/streams.ts";
import { assess } from "../health.ts";
import { observe, refresh } from "../observe.ts";
import type { AgentParts } from "../parts.ts";
import { statusOf } from "../status.ts";
import { MAX_TAP_RATE, type SocketAnswer, type SocketRequest } from "./protocol.ts";
import { startTap } from "./tap.ts";

const MAX_REQUEST_BYTES = 4096;
const MAX_UNSENT_BYTES = 1024 * 1024;
const REQUEST_MS = 10_000;

const lineOf = (answer: SocketAnswer): string => `${JSON.stringify(answer)}\n`;

/** Serves one client of the agent's socket. */
export async function answer(client: Socket, parts: () => AgentParts): Promise<void> {
  client.setTimeout(REQUEST_MS, () => client.destroy());
  try {
    const request = await requestOf(client);
    if (request.ask === "tap") return tap(client, request, parts);
    if (request.ask === "status") {
      await refresh(parts());
      client.end(lineOf({ status: statusOf(assess(observe(parts(), { seesTexts: true }))) }));
    } else if (request.ask === "identity")
      client.end(lineOf({ identity: { name: parts().name, pid: process.pid } }));
    else throw new Error("The agent does not know that request. Use the howdah that it runs on.");
  } catch (error) {
    client.end(lineOf({ refusal: messageOf(error) }));
  } finally {
    // Only a socket that is read shows that its client has gone.
    client.resume();
  }
}

async function requestOf(client: Socket): Promise<SocketRequest> {
  const bytes = client.iterator({ destroyOnReturn: false });
  for await (const [line] of linesOf(bytes, { lineEnd: "any", maxBytes: MAX_REQUEST_BYTES }))
    if (line) return JSON.parse(line.toString());
  throw new Error("No request came.");
}

function tap(
  client: Socket,
  { component, rate }: SocketRequest & { ask: "tap" },
  parts: () => AgentParts,
): void {
  if (!(Number.isInteger(rate) && rate >= 1 && rate <= MAX_TAP_RATE))
    throw new Error(`The rate must be a whole number from 1 to ${MAX_TAP_RATE}.`);
  if (client.destroyed) return;
  const stop = startTap(component, rate, () => parts().nodes, {
    isReady: () => client.writable && client.writableLength < MAX_UNSENT_BYTES,
    send: (answer) => void client.write(lineOf(answer)),
  });
  client.setTimeout(0).once("close", stop);
}
