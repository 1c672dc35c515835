import type { Address } from "../../net/address.ts";
import type { Delivery, Exit } from "../aside/exit.ts";
import type { Filter, FilterContext } from "../config/filters/catalog.ts";
import type { Keys, Settings } from "../config/keys.ts";
import type { CheckContext, CheckedSection, KeysInUse } from "../config/section.ts";
import type { Interceptor } from "../interceptors/catalog.ts";
import type { SourceOutput } from "../runtime/source-output.ts";
import type { Selector, SelectorContext } from "../selectors/catalog.ts";
import type { Policy } from "../sink-groups/processors.ts";
import type { Channel, Linger, Take } from "./channel.ts";
import type { Reporter } from "./reporter.ts";

/** A type of source, channel, sink or the like. Checks, warnings and the reference page all derive from this. */
export interface Component<K extends Keys, In, Out> {
  readonly summary: string;
  readonly keys: K;
  /** The key that holds its largest batch. A source's or a sink's must not exceed its channel's. */
  readonly batchSizeKey?: keyof K & string;
  /** Reports keys that are wrong only together. It opens no port and writes nothing. */
  check?(settings: Settings<K>, section: CheckedSection, context: CheckContext): void | Promise<void>;
  /** Names the keys that only some settings use. Where Flume would never read one, a wrong value is a warning. */
  readonly keysInUse?: KeysInUse<K>;
  /** Whether a source still has the events that a memory channel lost. */
  readonly canReadAgain?: boolean;
  /** What it cannot share with another component. */
  claims?(settings: Settings<K>): readonly Claim[];
  /** The channels that a selector's keys name, each beside its key. */
  channelsNamed?(settings: Settings<K>): Iterable<readonly [key: string, channels: readonly string[]]>;
  /** Gets what the component needs from this machine, or keeps the agent from starting. It waits for no peer. */
  open(settings: Settings<K>, context: In): Out | Promise<Out>;
  /** Gives new settings to one that is running. Without this, a reload closes it and opens another. */
  adjust?(running: Out, settings: Settings<K>): void;
}

export interface Claim {
  /** The key that names it. */
  readonly key: string;
  /** Equal for the same thing, such as `TCP port 4141 of 0.0.0.0`. */
  readonly what: string;
}

export interface Context {
  readonly name: string;
  readonly report: Reporter;
}

export interface SourceContext extends Context {
  readonly output: SourceOutput;
  /** Whether `run` should return once it has read what is there now. */
  readonly drain: boolean;
  /** The names of all the sources that the config has, this one included. */
  readonly sourceNames: readonly string[];
  /** The sources that this reload has closed. One of its own type may have open files to hand on. */
  readonly predecessors: readonly Source[];
}

export interface Source {
  /** Where it listens. */
  readonly address?: Address;
  /** For a source that fetches its events: reads until the signal aborts. It is called again if it fails. */
  run?(signal: AbortSignal): Promise<void>;
  /** For a source that is sent its events: accepts no more, and answers for those in hand. */
  stop?(): Promise<void>;
  /** Called once the sinks have delivered what they could. */
  close?(): Promise<void>;
  /** Called last, once any successors have opened. It lets go of what none of them has taken. */
  release?(): Promise<void>;
}

export interface SinkContext extends Context {
  /** For the sink's cursors. The agent does the taking. */
  readonly channel: Pick<Channel, "cursors" | "isDurable" | "lowestUncommitted" | "setCursors" | "withhold">;
  /** Does for a take of withheld events what the agent does around `Sink.deliver`. */
  deliverWithheld(
    take: Take,
    deliver: (delivery: Delivery) => Promise<void>,
    signal: AbortSignal,
  ): Promise<void>;
  readonly channelName: string;
  /** The names of all the sinks that the config has on that channel, this one included. */
  readonly sinksOfChannel: readonly string[];
  readonly exit: Pick<Exit, "maxFailuresInARow" | "remember">;
  /** Hadoop settings that override those in `HADOOP_CONF_DIR`. */
  readonly hadoopConf: Readonly<Record<string, string>>;
}

export interface Sink {
  readonly batchSize: number;
  /** How many calls of `deliver` may overlap; 1 if unset. They start in channel order. It may change at any time. */
  readonly maxInFlight?: number;
  /** For a sink that stores full batches in less space, and would have events wait in the channel for that. */
  readonly linger?: Linger | undefined;
  /**
   * Resolves once the events are safe, and the agent commits the take; a sink with cursors commits it itself.
   * After a rejection the events are offered again.
   */
  deliver(take: Delivery, signal: AbortSignal): Promise<void>;
  /** Asked after a failure, so that no batch has to find out: resolves if the sink is worth trying again. */
  probe?(signal: AbortSignal): Promise<void>;
  /** Called when no delivery is under way. The signal aborts when the agent can wait no longer. */
  close(signal: AbortSignal): Promise<void>;
}

type Define<In, Out> = <K extends Keys>(component: Component<K, In, Out>) => Component<Keys, In, Out>;

// These infer the type of `settings` from `keys`, and then hide it, so that a catalog can hold any component.
export const defineSource: Define<SourceContext, Source> = define;
export const defineChannel: Define<Context, Channel> = define;
export const defineSink: Define<SinkContext, Sink> = define;
export const defineInterceptor: Define<Context, Interceptor> = define;
export const defineSelector: Define<SelectorContext, Selector> = define;
export const defineFilter: Define<FilterContext, Filter> = define;
export const defineProcessor: Define<void, Policy> = define;

function define<K extends Keys, In, Out>(component: Component<K, In, Out>): Component<Keys, In, Out> {
  return component as unknown as Component<Keys, In, Out>;
}
