import { expect } from "vitest";
import { tcpProxy } from "../../harness/servers.ts";
import { Echo, newClient, serve } from "./echo.ts";

export const LEVELS = ["authentication", "integrity", "privacy"] as const;

/** A server that counts its calls, and a client that reaches it through a proxy. */
export async function proxiedPair(server, client) {
  const seen: string[] = [];
  const unsafe = (text) => {
    seen.push(text);
    return text;
  };
  const { address } = await serve({ unsafe, read: (_, caller) => JSON.stringify(caller) }, server);
  const proxy = await tcpProxy(address.port);
  const stub = newClient(client).stub(Echo, `localhost:${proxy.port}`);
  return { seen, proxy, stub, whoAmI: async () => JSON.parse(await stub.read("")) };
}

/** Calls of every size pass, and only `privacy` hides them. */
export async function expectProtected({ proxy, stub }, level: string) {
  const wire: Buffer[] = [];
  proxy.toServer = proxy.toClient = (chunk) => {
    wire.push(chunk);
    return chunk;
  };
  const texts = ["", "in the clear", "0123456789".repeat(30_000)];
  expect(await Promise.all(texts.map((text) => stub.echo(text)))).toEqual(texts);
  expect(Buffer.concat(wire).includes("in the clear")).toBe(level !== "privacy");
}

const flipped = (chunk: Buffer) =>
  Buffer.from(chunk.map((byte, at) => (at === chunk.length - 20 ? byte ^ 1 : byte)));

/** A frame that is altered or repeated on its way ends the connection, and has no effect. */
export async function expectTamperProof({ proxy, stub, seen }) {
  const pass = (chunk) => chunk;
  const during = async (side: string, filter, text: string) => {
    await stub.echo("connect");
    proxy[side] = filter;
    const outcome = await stub.unsafe(text).catch((error) => error.code);
    proxy[side] = pass;
    return outcome;
  };
  expect(await during("toServer", flipped, "altered request")).toBe("ERR_CONNECTION_LOST");
  expect(await during("toClient", flipped, "altered reply")).toBe("ERR_INTEGRITY");
  await during("toServer", (chunk) => Buffer.concat([chunk, chunk]), "replayed");
  await stub.echo("connect");
  expect(seen).toEqual(["altered reply", "replayed"]);
  expect(proxy.connections).toBe(4);
}
