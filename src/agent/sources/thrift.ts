import { createThriftEventServer } from "../../flume/thrift/server.ts";
import { formatAddress } from "../../net/address.ts";
import { parsePrincipal } from "../../net/sasl/principal.ts";
import { defineSource, type Source } from "../contracts/source.ts";
import { flag, noEffect, text } from "../keys/keys.ts";
import { checkServerTls, serverTlsKeys, serverTlsOptions } from "../keys/tls-keys.ts";
import { addressKey, portClaims, portKey } from "./streams/keys.ts";

export default defineSource({
  summary: "Receives events over Thrift, from Thrift sinks and from clients in any language.",
  keys: {
    bind: addressKey,
    port: portKey,
    threads: noEffect("connections share the event loop"),
    protocol: noEffect("it takes both compact and binary, and answers each call in its own"),
    ...serverTlsKeys,
    kerberos: flag("Whether a sender must log in with Kerberos.").default(false),
    "agent-principal": text("Who it is, as service/host@REALM. `_HOST` stands for this machine.").optional(),
    "agent-keytab": text("That principal's keytab.").optional(),
  },
  check(settings, section): void {
    checkServerTls(settings, section);
    if (!settings.kerberos) return;
    for (const key of ["agent-principal", "agent-keytab"] as const)
      if (!settings[key]) section.error(key, "is missing, and kerberos needs it.");
    const principal = settings["agent-principal"];
    if (principal && !parsePrincipal(principal)?.host)
      section.error("agent-principal", "has no host. Write it as service/host@REALM.");
  },
  claims: ({ bind, port }) => portClaims("TCP", bind, [port]),
  async open(settings, { output, report }): Promise<Source> {
    const { "agent-principal": principal = "", "agent-keytab": keytab = "" } = settings;
    const server = await createThriftEventServer({
      host: settings.bind,
      port: settings.port,
      tls: serverTlsOptions(settings, report),
      kerberos: settings.kerberos ? { principal, keytab } : undefined,
      async onBatch(batch, { method, signal, peer }): Promise<void> {
        const counter = method === "append" ? "Append" : "AppendBatch";
        report.count(`${counter}ReceivedCount`);
        await output.put(batch, { signal, origin: { sender: formatAddress(peer) } });
        report.count(`${counter}AcceptedCount`);
        report.working("Accepting events again.");
      },
      onError: (error) => report.refused(error, "The sender's events were not accepted."),
    });
    report.gauge("OpenConnectionCount", () => server.connections);
    report.info(`Listening on ${formatAddress(server.address)}.`);
    return { address: server.address, stop: () => server.close() };
  },
});
