import { lstat } from "node:fs/promises";
import { connect } from "node:net";
import type { Abortable } from "../../../base/deadline.ts";
import { codeOf, HowdahError, messageOf } from "../../../base/errors.ts";
import type { FlumeEvent } from "../../../flume/events/event.ts";
import { linesOf } from "../../framing/streams.ts";
import type { AgentStatus } from "../status.ts";
import {
  agentFolders,
  defaultSocketDir,
  type SocketAnswer,
  type SocketRequest,
  socketIn,
} from "./protocol.ts";

const ANSWER_MS = 5000;
const MAX_ANSWER_BYTES = 256 * 1024 * 1024;

export interface FindAgentsOptions extends Abortable {
  /** The default is `~/.flume/run`, which is where `howdah agent` opens its socket. */
  socketDir?: string | undefined;
  name?: string | undefined;
  pid?: number | undefined;
  /** Hears of each agent that runs and does not answer. That is an error without this, or if no other is found. */
  onSilent?(error: Error): void;
}

export interface TapOptions extends Abortable {
  /** The most events in a second; 10 by default. */
  rate?: number | undefined;
  /** Hears the component's full name, once the tap is in place. */
  onStart?(component: string): void;
}

export interface TappedEvent extends FlumeEvent {
  /** The size of the whole body, of which `body` has up to 16 KiB. */
  readonly bodyBytes: number;
}

/** An agent that runs on this machine. */
export interface LocalAgent {
  readonly name: string;
  readonly pid: number;
  status(options?: Abortable): Promise<AgentStatus>;
  /** A sample of the events at a component, until the agent stops. */
  tap(component: string, options?: TapOptions): AsyncGenerator<TappedEvent>;
}

/** Finds this user's running agents by their sockets. Fails with `ERR_NO_AGENT` if there is none. */
export async function findAgents(options: FindAgentsOptions = {}): Promise<LocalAgent[]> {
  const { socketDir = defaultSocketDir(), name, pid, signal, onSilent } = options;
  const folders = await agentFolders(socketDir).catch((error: unknown) => {
    if (codeOf(error) === "ENOENT") return [];
    throw error;
  });
  const silences: Error[] = [];
  const found = await Promise.all(
    folders.map((folder) =>
      agentIn(folder, signal).catch((error: Error) => {
        if (["ENOENT", "ECONNREFUSED"].includes(codeOf(error.cause ?? error) ?? "")) return undefined;
        if (!onSilent || signal?.aborted) throw error;
        return void silences.push(error);
      }),
    ),
  );
  const running = found.filter((agent) => agent !== undefined).sort((a, b) => a.pid - b.pid);
  const wanted = running.filter(
    (agent) => (name ?? agent.name) === agent.name && (pid ?? agent.pid) === agent.pid,
  );
  if (wanted.length === 0 && silences.length > 0) throw silences[0];
  for (const error of silences) onSilent?.(error);
  if (wanted.length > 0) return wanted;
  throw new HowdahError(
    "ERR_NO_AGENT",
    running.length > 0
      ? `No such agent is running. These are: ${running.map((agent) => `${agent.name} (pid ${agent.pid})`).join(", ")}.`
      : `No agent answers in ${socketDir}. Run this as the agent's user, and with its --socket-dir if it has one.`,
  );
}

async function agentIn(folder: string, signal: AbortSignal | undefined): Promise<LocalAgent | undefined> {
  // In a folder that users share, another's socket could pose as this user's agent.
  const user = process.getuid?.();
  if (user !== 0 && (await lstat(folder)).uid !== user) return undefined;
  const path = socketIn(folder);
  async function ask<Key extends "identity" | "status">(key: Key, signal: AbortSignal | undefined) {
    for await (const answer of answersTo(path, { ask: key }, signal))
      return answer as Extract<SocketAnswer, Record<Key, unknown>>;
    throw new HowdahError(
      "ERR_NO_AGENT",
      `The agent at ${path} closed the connection. It may be stopping, or have too many taps.`,
    );
  }
  return {
    ...(await ask("identity", signal)).identity,
    status: async ({ signal } = {}) => (await ask("status", signal)).status,
    async *tap(component, { rate = 10, signal, onStart } = {}) {
      for await (const answer of answersTo(path, { ask: "tap", component, rate }, signal)) {
        if ("tapping" in answer) onStart?.(answer.tapping);
        if (!("event" in answer)) continue;
        const { headers, body, bodyBytes } = answer.event;
        yield { headers: new Map(headers), body: Buffer.from(body, "base64"), bodyBytes };
      }
    },
  };
}

/** The first answer has a deadline. A tap's events may take any time. */
async function* answersTo(
  path: string,
  request: SocketRequest,
  signal: AbortSignal | undefined,
): AsyncGenerator<SocketAnswer> {
  const socket = connect({ path, ...(signal && { signal }) });
  socket.setTimeout(ANSWER_MS, () => socket.destroy(new Error(`it has said nothing for ${ANSWER_MS} ms`)));
  socket.write(`${JSON.stringify(request)}\n`);
  try {
    for await (const lines of linesOf(socket, { lineEnd: "any", maxBytes: MAX_ANSWER_BYTES })) {
      socket.setTimeout(0);
      for (const answer of lines.map((line): SocketAnswer => JSON.parse(line.toString()))) {
        if ("refusal" in answer) throw new HowdahError("ERR_AGENT_REFUSED", answer.refusal);
        yield answer;
      }
    }
  } catch (cause) {
    signal?.throwIfAborted();
    if (cause instanceof HowdahError) throw cause;
    throw new HowdahError("ERR_NO_AGENT", `The agent at ${path} does not answer: ${messageOf(cause)}.`, {
      cause,
    });
  } finally {
    socket.destroy();
  }
}
