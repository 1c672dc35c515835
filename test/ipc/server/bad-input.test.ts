import fc from "fast-check";
import { expect, test } from "vitest";
import { inPieces, seeded } from "../../../harness/seeded.ts";
import { ReplyDecoder } from "../../../src/ipc/client/replies.ts";
import { RpcSasl } from "../../../src/ipc/proto/headers.gen.ts";
import { successFrame } from "../../../src/ipc/server/responses.ts";
import { Session } from "../../../src/ipc/server/session.ts";
import { encodeFrame, encodePreamble, encodeRequest } from "../../../src/ipc/wire.ts";
import { Echo, newClient, serve } from "../echo.ts";
import { malformedOpenings } from "../malformed.ts";
import { answerTo, call, clientId, context, firstReplies, preamble, send } from "../raw.ts";

test.each(malformedOpenings)("%s closes that connection and no other", async (_, sent, answer) => {
  const { address } = await serve();
  const replies = await firstReplies(9, [await answerTo(address, ...sent)]);
  expect(replies.map(({ callId, errorDetail, status }) => [callId, errorDetail, status])).toEqual(
    answer ? [[...answer, "FATAL"]] : [],
  );
  expect(await newClient().stub(Echo, address).echo("hello")).toBe("hello");
});

test("a browser is told what the port is", async () => {
  const { address } = await serve();
  const response = await fetch(`http://${address.host}:${address.port}/`);
  expect([response.status, await response.text()]).toEqual([404, expect.stringContaining("Hadoop IPC port")]);
});

test("a peer that has not said who it is gets little memory and little time", async () => {
  expect(await answerTo((await serve()).address, preamble, Buffer.of(0, 1, 0, 1))).toHaveLength(0);
  expect(await answerTo((await serve({}, { setupTimeoutMs: 10 })).address, Buffer.from("hr"))).toHaveLength(
    0,
  );
});

test("a client that asks for SASL is told to go on without it, and a ping gets no answer", async () => {
  const negotiate = encodeRequest(
    { callId: -33, clientId },
    RpcSasl.encode({ state: "NEGOTIATE", auths: [] }),
  );
  const ping = encodeRequest({ callId: -4, clientId });
  const socket = await send(
    (await serve()).address,
    encodePreamble(0xdf),
    negotiate,
    context(),
    ping,
    call(1, "echo", "a"),
  );
  expect(await firstReplies(2, socket)).toMatchObject([
    { callId: -33, status: "SUCCESS", body: RpcSasl.encode({ state: "SUCCESS", auths: [] }).toString() },
    { callId: 1, body: "a" },
  ]);
});

const sizes = fc.array(fc.integer({ min: 1, max: 30 }), { minLength: 1 });
const bodies = fc.array(fc.string());
const requests = (texts) =>
  Buffer.concat([preamble, context(), ...texts.map((text, id) => call(id, "echo", text))]);
const responses = (texts) =>
  Buffer.concat(
    texts.map((text, callId) => encodeFrame(successFrame({ callId, clientId }, Buffer.from(text)))),
  );

function* feed(decoder, bytes, pieceSizes) {
  for (const piece of inPieces(bytes, pieceSizes)) {
    decoder.push(piece);
    for (let next = decoder.next(); next; next = decoder.next()) {
      yield next;
      if (next.kind === "refuse") return;
    }
  }
}

test("both ends read the same however the bytes are cut", () => {
  fc.assert(
    fc.property(bodies, sizes, (texts, pieces) => {
      const calls = [...feed(new Session(1000), requests(texts), pieces)];
      expect(calls.map((step) => String(step.call.parameter.bytes()))).toEqual(texts);
      const replies = [...feed(new ReplyDecoder("peer", clientId, 1000), responses(texts), pieces)];
      expect(replies.map((reply) => String(reply.outcome.body))).toEqual(texts);
    }),
    seeded,
  );
});

test("a damaged byte never makes the server throw, and gives the client a coded error at worst", () => {
  fc.assert(
    fc.property(fc.nat(), fc.nat(255), (at, byte) => {
      const damaged = (bytes) => bytes.fill(byte, at % bytes.length, (at % bytes.length) + 1);
      expect(() => [...feed(new Session(1000), damaged(requests(["a", "b"])), [9])]).not.toThrow();
      try {
        Array.from(feed(new ReplyDecoder("peer", clientId, 1000), damaged(responses(["a", "b"])), [9]));
      } catch (error) {
        expect(["ERR_MALFORMED", "ERR_TOO_LARGE"]).toContain(error.code);
      }
    }),
    { ...seeded, numRuns: 1000 },
  );
});
