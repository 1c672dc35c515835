import { randomInt } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:net";

const handedOut = new Set<number>();

/**
 * A loopback port that nothing listens on. It lies below the range that the system gives to outgoing
 * connections and to port 0, so neither can take it before the caller does.
 */
export async function freePort(): Promise<number> {
  for (;;) {
    const port = randomInt(11_000, 32_000);
    if (handedOut.has(port) || !(await isFree(port))) continue;
    handedOut.add(port);
    return port;
  }
}

export async function isFree(port: number): Promise<boolean> {
  const server = createServer();
  const isListening = await once(server.listen(port, "127.0.0.1"), "listening").then(Boolean, () => false);
  if (isListening) await once(server.close(), "close");
  return isListening;
}
