/**
 * The local socket of an agent, through which `howdah status` and `howdah tap` reach it.
 *
 * Events may hold anything, and the monitoring port has no authentication, so their content goes only this way.
 * Each agent makes a folder that only its user can enter, and listens in that: the file system decides who connects.
 * A client sends one request, and the agent answers until either closes. Each message is one line of JSON.
 */
import { readdir } from "node:fs/promises";
import { homedir } from "node:os";
import { join } from "node:path";
import type { AgentStatus } from "../status.ts";

export const FOLDER_PREFIX = "howdah-";

/** The same for a service and for a shell of its user, unlike `XDG_RUNTIME_DIR` and a private `/tmp`. */
export const defaultSocketDir = (): string => join(homedir(), ".flume", "run");

export const socketIn = (folder: string): string => join(folder, "socket");

/** The folders of the agents that run, and of those that were killed. */
export async function agentFolders(dir: string): Promise<string[]> {
  const entries = await readdir(dir, { withFileTypes: true });
  return entries
    .filter((entry) => entry.isDirectory() && new RegExp(`^${FOLDER_PREFIX}\\w{6}$`).test(entry.name))
    .map(({ name }) => join(dir, name));
}

export const MAX_TAP_RATE = 1000;

export type SocketRequest =
  | { readonly ask: "identity" | "status" }
  | { readonly ask: "tap"; readonly component: string; readonly rate: number };

export type SocketAnswer =
  | { readonly identity: { readonly name: string; readonly pid: number } }
  | { readonly status: AgentStatus }
  /** The first answer to a tap: its component's full name. */
  | { readonly tapping: string }
  /** The body is in base64. */
  | {
      readonly event: {
        readonly headers: [string, string][];
        readonly body: string;
        readonly bodyBytes: number;
      };
    }
  | { readonly refusal: string };
