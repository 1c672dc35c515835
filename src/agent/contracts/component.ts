import type { FlumeEvent } from "../../flume/events/batch.ts";
import type { DestinationPreview, Explanation, SourcePreview } from "./preview.ts";
import type { Reporter } from "./reporter.ts";
import type { Keys, Settings } from "./settings.ts";

/** A type of source, channel, sink or the like. Checks, warnings and the reference page all derive from this. */
export interface Component<K extends Keys, In, Out> {
  readonly summary: string;
  readonly keys: K;
  /** The key that holds its largest batch. A source's or a sink's must not exceed its channel's. */
  readonly batchSizeKey?: keyof K & string;
  /** A sink's key that, if set, needs its channel's watermark. */
  readonly watermarkKey?: keyof K & string;
  /** A sink's key that, if set, keeps on this machine events that have left the channel. */
  readonly localFolderKey?: keyof K & string;
  /** Whether other agents put events into a channel too, so that it can keep no watermark. */
  readonly isShared?: boolean;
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
  /** For `howdah try`: how a source makes events of a sample. Without it, each line is a body. */
  previewSource?(settings: Settings<K>, report: Reporter): SourcePreview | Promise<SourcePreview>;
  /** For `howdah try`: where a sink or a channel would put an event. */
  previewDestination?(
    settings: Settings<K>,
    context: PreviewContext,
  ): DestinationPreview | Promise<DestinationPreview>;
  /** For `howdah try`: why an interceptor or a selector made `after` of an event, or dropped it. */
  explain?(settings: Settings<K>, before: FlumeEvent, after: FlumeEvent | undefined): Explanation | undefined;
  /** For `howdah try`: whether a source reads that Kafka topic. */
  readsTopic?(settings: Settings<K>, topic: string): boolean;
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

/** What a check may know of the agent's surroundings. */
export interface CheckContext {
  /** Hadoop settings that override those in `HADOOP_CONF_DIR`. */
  readonly hadoopConf: Readonly<Record<string, string>>;
}

export interface PreviewContext extends CheckContext {
  /** Whether a Kafka source reads that topic into the component's channel. */
  isOrigin(topic: string): boolean;
}

/** A component's part of the config, as its `check` sees it. */
export interface CheckedSection {
  /** Whether the config sets a key, and does not leave it to its default. */
  has(key: string): boolean;
  /** A key's full name, such as `a1.sinks.k1.hdfs.path`. */
  nameOf(key: string): string;
  /** `message` completes a sentence that starts with the key's full name. It is reported at the line of `at`. */
  error(key: string, message: string, at?: string): void;
  warn(key: string, message: string): void;
}

/** Says for some keys, or for all under a `prefix.*`, whether the other settings leave any use for them. */
export type KeysInUse<K extends Keys> = (
  settings: Partial<Settings<K>>,
) => Record<string, boolean | undefined>;

export type Define<In, Out> = <K extends Keys>(component: Component<K, In, Out>) => Component<Keys, In, Out>;

/** Infers the type of `settings` from `keys`, and then hides it, so that a catalog can hold any component. */
export function define<K extends Keys, In, Out>(component: Component<K, In, Out>): Component<Keys, In, Out> {
  return component as unknown as Component<Keys, In, Out>;
}
