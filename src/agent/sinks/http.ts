import { redact } from "../../base/redact.ts";
import { Properties } from "../../flume/client/properties.ts";
import { clientTlsOf } from "../../flume/client/tls-properties.ts";
import { CONNECTION_COUNTERS } from "../common/connection-counters.ts";
import { defineSink, type Sink } from "../contracts/sink.ts";
import { flag, integer, Key, refuse, text } from "../keys/keys.ts";
import { clientTlsKeys, renewalLogger } from "../keys/tls-keys.ts";
import { Endpoint } from "./http/endpoint.ts";
import { HttpSink } from "./http/http-sink.ts";
import { isStatusName, statusRules } from "./http/status-rules.ts";

const { ssl: _ssl, ...tlsKeys } = clientTlsKeys;
const COUNTS_ALL =
  "EventDrainSuccessCount counts every event that leaves the channel, and EventSetAsideCount those that were refused";
const countsAll = text(`No effect, and is reported: ${COUNTS_ALL}.`);

function headerKey(help: string): Key<string> {
  const parse = (value: string): string =>
    /^[\t\x20-\x7e]*$/.test(value) ? value : refuse("but an HTTP header must be printable ASCII");
  return new Key({ ...text(help).spec, parse }).default("text/plain");
}

function parseEndpoint(value: string): URL {
  const url = /^https?:\/\/\S+$/i.test(value) && URL.parse(value);
  return url || refuse("but must be a URL that starts with http:// or https://");
}

export default defineSink({
  summary: "Sends the body of each event in an HTTP POST.",
  keys: {
    endpoint: new Key({ help: "The URL to post to.", expects: "a URL", parse: parseEndpoint }),
    connectTimeout: integer("Milliseconds to wait for a connection.", { min: 1 }).default(5000),
    requestTimeout: integer("Milliseconds to wait for an answer, and again for each 512 KiB of the event.", {
      min: 1,
    }).default(5000),
    contentTypeHeader: headerKey("The Content-Type header."),
    acceptHeader: headerKey("The Accept header."),
    defaultRollback: flag(
      "Whether an event is sent again after a status other than 2XX or 413. If not, it is set aside.",
    ).default(true),
    defaultBackoff: flag("Whether it pauses after a status other than 2XX.").default(true),
    defaultIncrementMetrics: countsAll.optional(),
    "rollback.*": flag(
      "For a status such as `404`, or a group such as `4XX`, in place of `defaultRollback`.",
    ),
    "backoff.*": flag("The same, in place of `defaultBackoff`."),
    "incrementMetrics.*": countsAll,
    ...tlsKeys,
  },
  check(settings, section): void {
    for (const family of ["rollback", "backoff"] as const) {
      for (const name of settings[`${family}.*`].keys())
        if (!isStatusName(name))
          section.warn(`${family}.${name}`, "is ignored. Name a status such as 404, or a group such as 4XX.");
    }
    const counting = Array.from(settings["incrementMetrics.*"].keys(), (name) => `incrementMetrics.${name}`);
    for (const name of ["defaultIncrementMetrics", ...counting])
      if (section.has(name)) section.warn(name, `has no effect. ${COUNTS_ALL}.`);
    const key = Object.keys(tlsKeys).find((name) => section.has(name));
    if (key && settings.endpoint.protocol === "http:")
      section.error(
        key,
        "would have no effect, and events would travel in plain text. Use https:// in endpoint.",
      );
  },
  previewDestination:
    ({ endpoint }) =>
    () => ({ where: redact(endpoint.href) }),
  async open(settings, { report }): Promise<Sink> {
    const { endpoint: url } = settings;
    const tls = {
      ...clientTlsOf(new Properties(Object.entries(settings))),
      onRenewal: renewalLogger(report),
    };
    if (url.protocol === "https:") await (await import("../../net/tls/context.ts")).loadClientTls(tls);
    const endpoint = new Endpoint(url, {
      tls,
      connectTimeoutMs: settings.connectTimeout,
      requestTimeoutMs: settings.requestTimeout,
      headers: { "content-type": settings.contentTypeHeader, accept: settings.acceptHeader },
      onConnection: (change) => report.count(CONNECTION_COUNTERS[change]),
    });
    report.info(`Sending to ${redact(url.href)}.`);
    return new HttpSink(endpoint, statusRules(settings));
  },
});
