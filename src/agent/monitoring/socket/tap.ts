/**
 * A tap must not slow the flow, however fast that runs and however slowly the tap is read. So it decodes only its
 * allowance of events in each second, and lets all others pass untouched, as it does while its reader lags.
 */
import type { EventBatch } from "../../../flume/events/batch.ts";
import type { Reporter } from "../../contracts/reporter.ts";
import type { Node } from "../parts.ts";
import type { SocketAnswer } from "./protocol.ts";

/** Of a longer body or header, only this much is sent. */
const MAX_BYTES = 16 * 1024;

export interface TapReader {
  isReady(): boolean;
  send(answer: SocketAnswer): void;
}

/** Sends up to `rate` events a second from the component of that name. Gives the function that ends it. */
export function startTap(
  name: string,
  rate: number,
  nodes: () => readonly Node[],
  reader: TapReader,
): () => void {
  let report: Reporter | undefined = componentNamed(name, nodes());
  const { component } = report;
  let allowance = rate;
  function sample(batch: EventBatch): void {
    for (let index = 0; allowance > 0 && index < batch.length && reader.isReady(); index++, allowance--) {
      const body = batch.body(index);
      const headers = Array.from(batch.headers(index), ([key, value]): [string, string] => [
        key,
        value.slice(0, MAX_BYTES),
      ]);
      reader.send({
        event: { headers, body: body.toString("base64", 0, MAX_BYTES), bodyBytes: body.length },
      });
    }
  }
  report.traffic.taps.add(sample);
  reader.send({ tapping: component });
  const timer = setInterval(() => {
    allowance = rate;
    // A reload may have put another in its place.
    report?.traffic.taps.delete(sample);
    report = reportersOf(nodes()).find((each) => each.component === component);
    report?.traffic.taps.add(sample);
  }, 1000);
  return () => {
    clearInterval(timer);
    report?.traffic.taps.delete(sample);
  };
}

const reportersOf = (nodes: readonly Node[]): Reporter[] =>
  nodes.flatMap((node) => [node, ...(node.interceptors ?? [])]).map(({ report }) => report);

/** `name` is `k1` or `r1.i1`, or `sink:k1` where components of two kinds share a name. */
function componentNamed(name: string, nodes: readonly Node[]): Reporter {
  const all = reportersOf(nodes);
  const fullName = ({ component }: Reporter): string => component.replace(" ", ":");
  const shortName = ({ component }: Reporter): string => component.slice(component.indexOf(" ") + 1);
  const [found, ...others] = all.filter((each) => [shortName(each), fullName(each)].includes(name));
  if (!found)
    throw new Error(`The agent has no component ${name}. It has: ${all.map(shortName).join(", ")}.`);
  if (others.length > 0)
    throw new Error(`Say which you mean: ${[found, ...others].map(fullName).join(" or ")}.`);
  return found;
}
