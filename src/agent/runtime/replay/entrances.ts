import { HowdahError } from "../../../base/errors.ts";
import { Exit } from "../../aside/exit.ts";
import type { Rejecter } from "../../aside/record.ts";
import type { AsideStore } from "../../aside/store.ts";
import type { Part, Reporter } from "../../contracts/reporter.ts";
import type { Selector } from "../../contracts/selector.ts";
import { ChannelProcessor, type NamedChannel, type SourceRoute } from "../channel-processor.ts";

/** The places of a running flow at which a replayed event can go in. */
export interface Entrances {
  readonly store: AsideStore;
  source(name: string): Part<SourceRoute> | undefined;
  channel(name: string): NamedChannel | undefined;
  channelOfSink(name: string): NamedChannel | undefined;
  /** Counts the events that pass no source. */
  readonly report: Reporter;
}

const TO_ONE_CHANNEL: Selector = { isRepeatable: true, share: (required) => [{ required }] };

/**
 * A source's or an interceptor's event goes through the interceptors that it has not passed yet. A sink's goes
 * into that sink's channel alone, since the other channels have had it, and a channel's goes into that channel.
 */
export function entranceFor(
  flow: Entrances,
  component: Rejecter,
  through: string | undefined,
): ChannelProcessor {
  if (component.kind === "channel") {
    const { name } = component;
    const channels = [flow.channel(name) ?? missing("channel", name)];
    const replay = { passed: [], sink: undefined, channels: undefined };
    const route = { selector: TO_ONE_CHANNEL, channels, interceptors: [], replay };
    return new ChannelProcessor(route, flow.report, new Exit(name, flow.store, flow.report));
  }
  const { sourceName, sink, passed } = placeOf(component, through);
  const source =
    sourceName === undefined ? undefined : (flow.source(sourceName) ?? missing("source", sourceName));
  const report = source?.report ?? flow.report;
  const channels = component.kind === "sink" ? undefined : component.channels;
  const onward =
    sink === undefined
      ? narrowed(source?.part as SourceRoute, channels)
      : { selector: TO_ONE_CHANNEL, channels: [flow.channelOfSink(sink) ?? missing("sink", sink)] };
  const route = {
    ...onward,
    interceptors: source?.part.interceptors ?? [],
    replay: { passed, sink, channels },
  };
  return new ChannelProcessor(route, report, new Exit(sourceName ?? component.name, flow.store, report));
}

function narrowed(route: SourceRoute, names: readonly string[] | undefined): SourceRoute {
  const { selector, channels } = route;
  // A selector that picks anew each time might pick a channel that is left out, and the event would be lost.
  if (!names || !selector.isRepeatable) return route;
  const places = names.map((name) => channels.findIndex((channel) => channel.name === name));
  if (places.includes(-1)) missing("channel", `${names[places.indexOf(-1)]} on that source`);
  const named = <T>(all: readonly T[]): T[] => all.filter((_, place) => places.includes(place));
  return {
    ...route,
    channels: named(channels),
    selector: { isRepeatable: true, share: (batch) => named(selector.share(batch)) },
  };
}

function placeOf(
  component: Rejecter,
  through: string | undefined,
): { sourceName: string | undefined; sink: string | undefined; passed: readonly string[] } {
  if (component.kind === "interceptor")
    return { sourceName: component.source, sink: component.sink, passed: component.passed };
  if (component.kind === "source") return { sourceName: component.name, sink: undefined, passed: [] };
  return { sourceName: through, sink: component.name, passed: [] };
}

function missing(kind: string, name: string): never {
  throw new HowdahError(
    "ERR_REPLAY",
    `The flow has no ${kind} ${name}. Put it back in the config, or change the name in the file.`,
  );
}
