import { homedir } from "node:os";

/** Fills in a `~` at the start of a path, for the keys that name the agent's own folders. */
export function withHome(path: string): string {
  return path.trim().replace(/^~(?=\/|$)/, homedir);
}
