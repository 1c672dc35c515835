import { subscribe, unsubscribe } from "node:diagnostics_channel";
import type { Socket } from "node:net";
import { onTestFinished } from "vitest";

function gather(channel: string, pick = (message) => message) {
  const messages = [];
  const keep = (message) => messages.push(pick(message));
  subscribe(channel, keep);
  onTestFinished(() => void unsubscribe(channel, keep));
  return messages;
}

/** Gathers what the IPC layer publishes on one of its channels while the running test lasts. */
export const published = (name: "call" | "retry" | "failover") => gather(`howdah:ipc:${name}`);

/** Gathers the server's end of each connection that this process accepts while the running test lasts. */
export const acceptedSockets = (): Socket[] => gather("net.server.socket", ({ socket }) => socket);
