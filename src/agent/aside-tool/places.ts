/** The places where one agent of a config sets events aside. */
import { join } from "node:path";
import { HowdahError, messageOf } from "../../base/errors.ts";
import { namesIn } from "../aside/folder.ts";
import { folderNotesIn, readFolderNote } from "../aside/known-folders.ts";
import { type AsideEntry, type AsideRecord, holdsRecords, RECORDS_SUFFIX } from "../aside/record.ts";
import { readRecords } from "../aside/record-file.ts";
import type { AsideSettings } from "../aside/settings.ts";
import type { SinkFolder } from "../aside/sink-folder.ts";
import { readConfigs } from "../config/locations.ts";
import { type Plan, type PlanOptions, planAgent, secretsOf } from "../config/plan.ts";
import type { PlannedSink } from "../config/plan-sinks.ts";
import { ConfigError } from "../config/problem.ts";
import type { Secrets } from "../config/secrets.ts";

/** Starts the name of a sink's file from the moment that a replay has taken its events. */
export const TAKEN_PREFIX = "_replayed-";

/** Stands for a sink that has left the config. */
const NO_SINK = { type: "", settings: {} };

export interface AsideOptions extends PlanOptions {
  /** Only the `_set-aside/` of this sink. */
  sink?: string | undefined;
  /** Only this `_set-aside/`, or the one in this folder. It is written as in `hdfs.path`, with no escapes. */
  folder?: string | undefined;
  /** Hears of each file or folder that is passed over, and why. */
  onProblem(message: string): void;
}

export interface SinkPlace {
  readonly folder: SinkFolder;
  /** Those of the config that write there, or once did. */
  readonly sinks: PlannedSink[];
}

export interface Places {
  readonly plan: Plan;
  readonly secrets: Secrets;
  /** The local store. */
  readonly store: AsideSettings;
  /** Whether the options leave out the events of the local store. */
  readonly isSinksOnly: boolean;
  readonly sinkPlaces: readonly SinkPlace[];
  close(): Promise<void>;
}

export async function openPlaces(options: AsideOptions): Promise<Places> {
  const secrets = secretsOf(options);
  const plan = await planAgent(await readConfigs(options), { ...options, secrets });
  if (plan.problems.some(({ severity }) => severity === "error")) throw new ConfigError(plan.problems);
  const sinks = plan.groups
    .flatMap((group) => group.sinks)
    .filter(({ name }) => name === (options.sink ?? name));
  if (options.sink !== undefined && sinks.length === 0)
    throw new HowdahError("ERR_CONFIG", `The agent has no sink ${options.sink}.`);
  const { openSetAsideFolder } = await import("../sinks/set-aside-folder.ts");
  const byUri = new Map<string, SinkPlace>();
  const store = plan.aside as AsideSettings;
  const report = (what: string) => (error: unknown) =>
    options.onProblem(secrets.hide(`${what}: ${messageOf(error)}`));
  async function add(sink: PlannedSink | undefined, location?: string): Promise<void> {
    const folder = await openSetAsideFolder(sink ?? NO_SINK, options.hadoopConf ?? {}, location);
    if (!folder) return;
    const place = byUri.get(folder.uri) ?? { folder, sinks: [] };
    if (place.folder !== folder) await folder.close();
    if (sink && !place.sinks.includes(sink)) place.sinks.push(sink);
    byUri.set(folder.uri, place);
  }
  async function addNoted(note: string): Promise<void> {
    const { sink: name, location } = await readFolderNote(note);
    if (name === (options.sink ?? name))
      await add(
        sinks.find((sink) => sink.name === name),
        location,
      );
  }
  // The first sink of a place lends it its credentials.
  for (const sink of sinks.toSorted((a, b) => Number(b.type === "hdfs") - Number(a.type === "hdfs")))
    await add(sink, options.folder).catch(report(`Cannot reach the files of sink ${sink.name}`));
  if (options.folder === undefined) {
    for (const note of await folderNotesIn(store.folder))
      await addNoted(note).catch(
        report(`Cannot reach the folder named in ${note} (delete that file to forget it)`),
      );
  } else {
    for (const { folder } of byUri.values()) {
      // One that cannot be read is reported when it is listed.
      if (!(await folder.exists().catch(() => true))) options.onProblem(`There is no folder ${folder.uri}.`);
    }
  }
  const sinkPlaces = [...byUri.values()];
  const close = async (): Promise<void> =>
    void (await Promise.all(sinkPlaces.map(({ folder }) => folder.close())));
  const isSinksOnly = options.sink !== undefined || options.folder !== undefined;
  return { plan, secrets, store, isSinksOnly, sinkPlaces, close };
}

/** The paths of a local folder's files of records. */
export async function recordFilesIn(folder: string): Promise<string[]> {
  return (await namesIn(folder))
    .filter((name) => name.endsWith(RECORDS_SUFFIX))
    .map((name) => join(folder, name));
}

/** The names of a sink's files. It reports those that a replay has in hand, and leaves them out. */
export async function filesOf(
  { folder }: SinkPlace,
  onProblem: (message: string) => void,
): Promise<string[]> {
  const names = await folder.names().catch((error: unknown) => {
    onProblem(`Cannot list ${folder.uri}: ${messageOf(error)}`);
    return [];
  });
  for (const name of names.filter((each) => each.startsWith(TAKEN_PREFIX)))
    onProblem(
      `${folder.uri}/${name} belongs to a replay that has not ended. Run it again on the machine where it began.`,
    );
  return names.filter((name) => !name.startsWith(TAKEN_PREFIX));
}

/** A record of a file from release 0.1.0 has no time. */
export async function* recordsOfSinkFile(
  { folder, sinks }: SinkPlace,
  name: string,
): AsyncGenerator<AsideEntry & Partial<Pick<AsideRecord, "time">>> {
  if (holdsRecords(name)) return yield* readRecords(name, folder.read(name));
  const { bareEvents, UNRECORDED } = await import("../aside/bare-events.ts");
  const component = { kind: "sink", name: sinks[0]?.name ?? "unknown" } as const;
  for await (const event of bareEvents(name, folder.read(name), folder.bareFormat))
    yield { event, reason: UNRECORDED, component };
}
