/** The places where one agent of a config sets events aside. */
import { join } from "node:path";
import { HowdahError, messageOf } from "../../../rpc/errors.ts";
import { readConfigs } from "../../config/locations.ts";
import { type Plan, type PlanOptions, planAgent, secretsOf } from "../../config/plan.ts";
import type { PlannedSink } from "../../config/plan-sinks.ts";
import { ConfigError } from "../../config/problem.ts";
import type { Secrets } from "../../config/secrets.ts";
import { namesIn } from "../folder.ts";
import { type AsideRecord, type Entry, RECORDS_SUFFIX } from "../record.ts";
import { readRecords } from "../record-file.ts";
import type { AsideSettings } from "../settings.ts";
import type { SinkFolder } from "../sink-folder.ts";

/** Starts the name of a sink's file from the moment that a replay has taken its events. */
export const TAKEN_PREFIX = "_replayed-";

export interface AsideOptions extends PlanOptions {
  /** Only the `_set-aside/` of this sink. */
  sink?: string | undefined;
  /** Hears of each file or folder that is passed over, and why. */
  onProblem(message: string): void;
}

export interface SinkPlace {
  readonly folder: SinkFolder;
  /** Several sinks can share a folder. */
  readonly sinks: PlannedSink[];
}

export interface Places {
  readonly plan: Plan;
  readonly secrets: Secrets;
  /** The local store. */
  readonly store: AsideSettings;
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
  const { openSetAsideFolder } = await import("../../sinks/set-aside-folder.ts");
  const byUri = new Map<string, SinkPlace>();
  for (const sink of sinks) {
    const folder = await openSetAsideFolder(sink, options.hadoopConf ?? {}).catch((error: unknown) =>
      options.onProblem(secrets.hide(`Cannot reach the files of sink ${sink.name}: ${messageOf(error)}`)),
    );
    if (!folder) continue;
    if (byUri.has(folder.uri)) await folder.close();
    else byUri.set(folder.uri, { folder, sinks: [] });
    byUri.get(folder.uri)?.sinks.push(sink);
  }
  const sinkPlaces = [...byUri.values()];
  const close = async (): Promise<void> =>
    void (await Promise.all(sinkPlaces.map(({ folder }) => folder.close())));
  return { plan, secrets, store: plan.aside as AsideSettings, sinkPlaces, close };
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
): AsyncGenerator<Entry & Partial<Pick<AsideRecord, "time">>> {
  if (name.includes(RECORDS_SUFFIX)) return yield* readRecords(name, folder.read(name));
  const { bareEvents, UNRECORDED } = await import("../bare-events.ts");
  const component = { kind: "sink", name: (sinks[0] as PlannedSink).name } as const;
  for await (const event of bareEvents(name, folder.read(name), folder.bareFormat))
    yield { event, reason: UNRECORDED, component };
}
