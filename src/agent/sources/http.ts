import { createServer, type RequestListener } from "node:http";
import { formatAddress } from "../../net/address.ts";
import { listen } from "../../net/listen.ts";
import type { Reporter } from "../contracts/reporter.ts";
import { defineSource, type Source } from "../contracts/source.ts";
import { choice, flag, noEffect, notBuilt, type Settings, text } from "../keys/keys.ts";
import { checkServerTls, openServerTls, type ServerTlsSettings, serverTlsKeys } from "../keys/tls-keys.ts";
import { blobHandler, type Handler, jsonHandler } from "./http/handlers.ts";
import { HttpReceiver } from "./http/receiver.ts";
import { limitConnections } from "./streams/connections.ts";
import { addressKey, portClaims, portKey } from "./streams/keys.ts";

const jettyTuning = noEffect("it tunes Jetty, which is Flume's web server");

const keys = {
  bind: addressKey.default("0.0.0.0"),
  port: portKey,
  handler: choice(
    "What a request holds: a JSON array of events or an event to a line, or else the body of one.",
    ["JSON", "BLOB"],
    {
      aliases: {
        "org.apache.flume.source.http.JSONHandler": "JSON",
        "org.apache.flume.source.http.BLOBHandler": "BLOB",
      },
      notBuilt: true,
    },
  ).default("JSON"),
  "handler.mandatoryParameters": text(
    "For `BLOB`: the parameters that a request must have, with commas between.",
  ).optional(),
  ...serverTlsKeys,
  enableSSL: flag("An older name of `ssl`.").default(false),
  keystorePassword: text("An older name of `keystore-password`.").optional(),
  excludeProtocols: text("An older name of `exclude-protocols`.").optional(),
  "QueuedThreadPool.*": jettyTuning,
  "HttpConfiguration.*": jettyTuning,
  "ServerConnector.*": jettyTuning,
  "SslContextFactory.*": notBuilt("Jetty's own TLS settings"),
};

export default defineSource({
  summary: "Receives events in HTTP requests, to any path.",
  keys,
  keysInUse: ({ ssl, enableSSL }) => ({ "SslContextFactory.*": ssl || enableSSL }),
  check: (settings, section) => checkServerTls(tlsOf(settings), section),
  claims: ({ bind, port }) => portClaims("TCP", bind, [port]),
  previewSource: (settings, report) => ({
    read({ bytes, headers }) {
      // Under this type the handler takes a JSON array of events, and also plain lines.
      const request = {
        url: `/?${new URLSearchParams([...headers])}`,
        headers: { "content-type": "text/plain" },
      };
      return [{ batch: handlerOf(settings, report)(request, bytes, Infinity) }];
    },
  }),
  async open(settings, context): Promise<Source> {
    const receiver = new HttpReceiver(handlerOf(settings, context.report), context);
    const answer: RequestListener = (request, response) => void receiver.answer(request, response);
    const tls = await openServerTls(tlsOf(settings), context.report);
    const server = tls
      ? tls.keepRenewed((await import("node:https")).createServer(tls.options, answer))
      : createServer(answer);
    const sockets = new Set<{ destroy(): void }>();
    server.on("connection", (socket) => sockets.add(socket.once("close", () => sockets.delete(socket))));
    limitConnections(server, context.report);
    server.keepAliveTimeout = 30_000;
    const address = await listen(server, { host: settings.bind, port: settings.port });
    context.report.gauge("OpenConnectionCount", () => sockets.size);
    context.report.info(`Listening on ${formatAddress(address)}.`);
    async function close(): Promise<void> {
      receiver.close();
      for (const socket of sockets) socket.destroy();
    }
    async function stop(): Promise<void> {
      server.close();
      await receiver.stop();
      await close();
    }
    return { address, stop, close };
  },
});

function handlerOf(settings: Settings<typeof keys>, report: Reporter): Handler {
  const mandatory = settings["handler.mandatoryParameters"]?.split(/\s*,\s*/).filter(Boolean) ?? [];
  return settings.handler === "BLOB" ? blobHandler(mandatory) : jsonHandler(report);
}

function tlsOf(settings: Settings<typeof keys>): ServerTlsSettings {
  return {
    ...settings,
    ssl: settings.ssl || settings.enableSSL,
    "keystore-password": settings["keystore-password"] ?? settings.keystorePassword,
    "exclude-protocols": settings["exclude-protocols"] ?? settings.excludeProtocols,
  };
}
