import { once } from "node:events";
import { chmod, mkdir, mkdtemp, rm, rmdir, stat } from "node:fs/promises";
import { connect, createServer, type Socket } from "node:net";
import { join, resolve } from "node:path";
import { codeOf, HowdahError } from "../../../base/errors.ts";
import type { AgentParts } from "../parts.ts";
import { agentFolders, defaultSocketDir, FOLDER_PREFIX, socketIn } from "./protocol.ts";

const MAX_CONNECTIONS = 16;
/** The system would cut a longer path short, and so put the socket outside its private folder. */
const MAX_PATH_BYTES = 103;
/** A younger folder may be that of an agent which is about to listen. */
const STALE_MS = 10_000;

/** Listens in a new folder in `dir`. The code that answers is loaded when the first client comes. */
export async function openSocket(
  { dir = defaultSocketDir() }: { dir?: string | undefined },
  parts: () => AgentParts,
): Promise<{ close(): Promise<void> }> {
  const prefix = join(resolve(dir), FOLDER_PREFIX);
  if (Buffer.byteLength(socketIn(`${prefix}XXXXXX`)) > MAX_PATH_BYTES)
    throw new HowdahError("ERR_LISTEN", `The path ${resolve(dir)} is too long for a socket.`);
  await mkdir(dir, { recursive: true, mode: 0o700 });
  const folder = await mkdtemp(prefix);
  const clients = new Set<Socket>();
  const server = createServer((client) => {
    clients.add(client);
    client.on("error", () => {}).on("close", () => clients.delete(client));
    import("./answers.ts").then(({ answer }) => answer(client, parts)).catch(() => client.destroy());
  });
  server.maxConnections = MAX_CONNECTIONS;
  const sweeping = removeStaleFolders(dir).catch(() => {});
  async function close(): Promise<void> {
    server.close();
    for (const client of clients) client.destroy();
    await Promise.allSettled([removeFolder(folder), sweeping]);
  }
  try {
    await once(server.listen({ path: socketIn(folder), exclusive: true }), "listening");
    await chmod(socketIn(folder), 0o600);
  } catch (error) {
    await close();
    throw error;
  }
  server.on("error", () => {});
  return { close };
}

/** An agent that is killed leaves its folder behind. */
async function removeStaleFolders(dir: string): Promise<void> {
  for (const folder of await agentFolders(dir)) {
    const { uid, mtimeMs } = await stat(folder);
    if (uid !== process.getuid?.() || Date.now() - mtimeMs < STALE_MS) continue;
    const probe = connect(socketIn(folder));
    const failure = await once(probe, "connect").then(() => undefined, codeOf);
    probe.destroy();
    if (failure === "ECONNREFUSED") await removeFolder(folder);
  }
}

async function removeFolder(folder: string): Promise<void> {
  await rm(socketIn(folder), { force: true });
  await rmdir(folder);
}
