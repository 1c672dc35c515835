import { once } from "node:events";
import { connect } from "node:net";
import { setTimeout } from "node:timers/promises";
import type { Process } from "./process.ts";

const PATIENCE_MS = 180_000;

/** Waits until `server` accepts connections on a loopback port. If it never does, ends it and shows its log. */
export async function untilListening(port: number, server: Process, { everyMs = 50 } = {}): Promise<void> {
  const { child } = server;
  const deadline = Date.now() + PATIENCE_MS;
  while (child.exitCode === null && child.signalCode === null && Date.now() < deadline) {
    const socket = connect(port, "127.0.0.1");
    const isOpen = await once(socket, "connect").then(Boolean, () => false);
    socket.destroy();
    if (isOpen) return;
    await setTimeout(everyMs);
  }
  const { stderr } = await server.stop("SIGKILL");
  throw new Error(`The process did not listen on port ${port}:\n${stderr.slice(-4000)}`);
}
