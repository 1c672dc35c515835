import { resolve } from "node:path";
import { codeOf, HowdahError } from "../../base/errors.ts";
import { Entries } from "../config/entries.ts";
import { readConfigs } from "../config/locations.ts";
import { type CheckOptions, planAgent, secretsOf } from "../config/plan.ts";
import type { PlannedSource } from "../config/plan-source.ts";
import { ConfigError, formatProblem, listed } from "../config/problem.ts";
import type { SourcePreview } from "../contracts/preview.ts";
import { Reporter, sentence } from "../contracts/reporter.ts";
import type { NamedPlan } from "./receivers.ts";
import { bodyPerLine, eventsOfSample, readSample, type SampleBytes } from "./samples.ts";
import type { TriedEvent } from "./steps.ts";
import { EventTracer } from "./tracer.ts";

export interface TryOptions extends CheckOptions {
  /** A file's path, or a stream. With none, or an empty stream, the first events of the sources' own files are tried. */
  sample?: string | AsyncIterable<Buffer> | undefined;
  /** The source that gets the sample. The default is those that would read its file, or else each one. */
  source?: string | undefined;
  /** Set on each event, as a sender would. */
  headers?: ReadonlyMap<string, string> | undefined;
  /** The most events of each sample. */
  count?: number | undefined;
  /** Is told what concerns no single event, such as a warning of the config. */
  onNote?(level: "info" | "warn", message: string): void;
}

interface Entrance {
  readonly source: PlannedSource;
  readonly preview: SourcePreview;
  readonly report: Reporter;
}

interface Trial extends Entrance, SampleBytes {
  readonly path: string | undefined;
  readonly count: number;
}

const OWN_FILES = { files: 3, events: 5 };

/** Says what an agent would do with each event of a sample. It opens no port and writes nothing. */
export async function* tryConfig(options: TryOptions): AsyncGenerator<TriedEvent> {
  const secrets = secretsOf(options);
  const hideSecrets = (text: string): string => secrets.hide(text);
  const note = (level: string, message: string): void =>
    options.onNote?.(level === "info" ? level : "warn", hideSecrets(message));
  try {
    const texts = await readConfigs({ ...options, http: { ...options.http, backupDirectory: undefined } });
    const names = [...new Entries(texts).agents];
    const planOf = async (name: string): Promise<NamedPlan> => ({
      name,
      plan: await planAgent(texts, { ...options, name, secrets }),
    });
    if (options.name === undefined && names.length > 1)
      throw new HowdahError("ERR_CONFIG", `Name the agent to try. The config has ${listed(names)}.`);
    const agent = await planOf(options.name ?? names[0] ?? "");
    const { problems } = agent.plan;
    if (problems.some(({ severity }) => severity === "error")) throw new ConfigError(problems);
    for (const problem of problems) note("warn", formatProblem(problem));

    const entrances: Entrance[] = [];
    for (const source of sourcesOf(agent, options.source)) {
      const report = new Reporter(`source ${source.name}`, (entry) =>
        note(entry.level, `${entry.component}: ${entry.message}`),
      );
      const preview = (await source.component.previewSource?.(source.settings, report)) ?? bodyPerLine;
      entrances.push({ source, preview, report });
    }
    let all: Promise<NamedPlan[]> | undefined;
    const agents = (): Promise<NamedPlan[]> =>
      (all ??= Promise.all(names.map((name) => (name === agent.name ? agent : planOf(name)))));
    const tracer = new EventTracer({ hadoopConf: options.hadoopConf ?? {}, agents, hideSecrets });
    for await (const trial of trialsOf(entrances, options)) yield* run(trial, agent, tracer, options);
  } catch (error) {
    throw secrets.hideIn(error);
  }
}

function sourcesOf({ name, plan: { sources } }: NamedPlan, wanted: string | undefined): PlannedSource[] {
  const chosen = sources.filter((source) => wanted === undefined || source.name === wanted);
  if (chosen.length > 0) return chosen;
  const others =
    sources.length > 0 ? ` ${wanted}. It has ${listed(sources.map((source) => source.name))}` : "";
  throw new HowdahError("ERR_SAMPLE", `Agent ${name} has no source${others}.`);
}

/** Pairs each sample with the sources that get it. */
async function* trialsOf(
  entrances: readonly Entrance[],
  { sample, count }: TryOptions,
): AsyncGenerator<Trial> {
  const path = typeof sample === "string" ? resolve(sample) : undefined;
  const given = sample === undefined ? undefined : await readSample(sample);
  for (const {
    preview: { files },
    report,
  } of entrances)
    if (files?.paths.length === 0)
      report.warn(`No file matches ${files.where}, so it has nothing to read now.`);
  if (given && (path !== undefined || given.bytes.length > 0)) {
    const readers = entrances.filter(
      ({ preview }) => path !== undefined && preview.files?.paths.includes(path),
    );
    for (const entrance of readers.length > 0 ? readers : entrances) {
      const { files } = entrance.preview;
      if (path !== undefined && readers.length === 0 && files?.paths.length)
        entrance.report.info(`It reads ${files.where}, and would not read ${path}.`);
      yield { ...entrance, ...given, path, count: count ?? Infinity };
    }
    return;
  }
  if (!entrances.some(({ preview }) => preview.files?.paths.length)) {
    const message = "No source has a file to read. Give a sample, as a file or on standard input.";
    throw new HowdahError("ERR_SAMPLE", message);
  }
  for (const entrance of entrances) {
    const paths = entrance.preview.files?.paths ?? [];
    if (paths.length > OWN_FILES.files)
      entrance.report.info(`Trying ${OWN_FILES.files} of its ${paths.length} files.`);
    for (const own of paths.slice(0, OWN_FILES.files))
      yield { ...entrance, ...(await readSample(own)), path: own, count: count ?? OWN_FILES.events };
  }
}

async function* run(
  { source, preview, report, bytes, isWhole, path, count }: Trial,
  agent: NamedPlan,
  tracer: EventTracer,
  { headers = new Map() }: TryOptions,
): AsyncGenerator<TriedEvent> {
  const name = path ?? "the sample";
  const events = eventsOfSample(preview, { bytes, path, headers });
  for (let tried = 0; tried < count; tried++) {
    const next = await events.next().catch((cause: unknown) => {
      if (codeOf(cause) === undefined) throw cause;
      throw new HowdahError("ERR_SAMPLE", `Source ${source.name} would refuse ${name}: ${sentence(cause)}`, {
        cause,
      });
    });
    if (next.done) {
      if (tried === 0) report.info(`There is no event in ${name}.`);
      if (!isWhole) report.info(`Only the first ${bytes.length} bytes of ${name} were tried.`);
      return;
    }
    const { event, line, rejection } = next.value;
    yield { file: path, line, steps: await tracer.trace(agent, source, event, rejection) };
  }
}
