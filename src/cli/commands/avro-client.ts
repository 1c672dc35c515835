import { createReadStream, existsSync, statSync } from "node:fs";
import { readdir, rename, stat } from "node:fs/promises";
import { isIPv6 } from "node:net";
import { join } from "node:path";
import { Command, Option } from "commander";
import { linesOf } from "../../agent/index.ts";
import {
  createRpcClient,
  HowdahError,
  PartialBatchError,
  type RpcClient,
  readPropertiesFile,
} from "../../flume/index.ts";
import { applyJavaProperties, propertiesOf, repeated } from "../agent/java-properties.ts";
import { SentNote } from "../avro-client/sent-note.ts";

interface AvroClientFlags {
  host?: string;
  port?: string;
  rpcProps?: string;
  filename?: string;
  dirname?: string;
  headerFile?: string;
  batchSize?: string;
  dryrun?: boolean;
  D?: string[];
}

/** As in Flume's own command. It is small enough for any channel's transactionCapacity. */
const DEFAULT_BATCH_SIZE = "5";
const COMPLETED = ".COMPLETED";
/** What the `flume-ng` script takes for its JVM. */
const LAUNCHER_FLAGS = ["-c, --conf <dir>", "-C, --classpath <path>", "--plugins-path <dirs>", "-X <option>"];
const MAX_LINE_BYTES = 32 * 1024 * 1024;

function parseFlags(args: string[]): AvroClientFlags {
  const command = new Command("howdah avro-client")
    .description("Send each line of a file, or of standard input, to an Avro source as one event.")
    .option("-H, --host <host>", "the Avro source's host")
    .option("-p, --port <port>", "the Avro source's port")
    .option("-P, --rpcProps <file>", "client properties, in place of --host and --port")
    .option("-F, --filename <file>", "the file to send (default: standard input)")
    .option("-R, --headerFile <file>", "properties to set as headers on each event")
    .option(
      "--batch-size <events>",
      `events per call (default: ${DEFAULT_BATCH_SIZE}, or as --rpcProps says)`,
    )
    .addOption(
      new Option(
        "--dirname <folder>",
        `send each file of a folder, and add ${COMPLETED} to its name`,
      ).conflicts("filename"),
    )
    .option("-d, --dryrun", "check the flags and the properties, and send nothing")
    .option("-D <key=value>", "a Java property, such as javax.net.ssl.trustStore", repeated)
    .exitOverride();
  const ignored = new Set<string>();
  for (const flag of LAUNCHER_FLAGS) {
    const option = new Option(flag).hideHelp();
    command.addOption(option.argParser(() => ignored.add(option.long ?? flag.slice(0, 2))));
  }
  const flags = command.parse(args, { from: "user" }).opts<AvroClientFlags>();
  if (ignored.size > 0)
    console.error(`howdah: ignoring ${[...ignored].join(", ")}: there is no JVM to set up.`);
  applyJavaProperties(propertiesOf(flags.D));
  if (!flags.rpcProps && !(flags.host && flags.port))
    command.error("error: give --host and --port, or --rpcProps.");
  return flags;
}

async function clientProperties({
  host = "",
  port,
  rpcProps,
  batchSize,
}: AvroClientFlags): Promise<Map<string, string>> {
  const address = `${isIPv6(host) ? `[${host}]` : host}:${port}`;
  const properties = rpcProps
    ? await readPropertiesFile(rpcProps)
    : new Map(Object.entries({ hosts: "h1", "hosts.h1": address, "batch-size": DEFAULT_BATCH_SIZE }));
  return batchSize === undefined ? properties : properties.set("batch-size", batchSize);
}

/** As in Flume's command, LF, CRLF and CR each end a line of a file, and only LF one in a folder's files. */
const LINE_RULES = {
  file: { lineEnd: "any", maxBytes: MAX_LINE_BYTES },
  folder: { lineEnd: "lf", maxBytes: MAX_LINE_BYTES },
} as const;

/** A file or a stream to send. */
interface LineInput {
  readonly lines: AsyncIterable<Buffer[]> | Iterable<Buffer[]>;
  /** How many of them an earlier run has sent. */
  readonly sentBefore?: number;
  readonly note?: SentNote;
}

/** A folder's files: one that is partly sent, then the oldest. Each is marked when the next is asked for. */
async function* filesOfFolder(folder: string): AsyncGenerator<LineInput> {
  const names = (await readdir(folder)).filter((name) => !name.startsWith(".") && !name.endsWith(COMPLETED));
  const files = [];
  for (const name of names.sort()) {
    const path = join(folder, name);
    const status = await stat(path);
    const note = new SentNote(folder, name, status);
    files.push({ path, status, note, sentBefore: await note.read() });
  }
  files.sort(
    (left, right) => right.sentBefore - left.sentBefore || left.status.mtimeMs - right.status.mtimeMs,
  );
  for (const { path, status, note, sentBefore } of files) {
    if (!status.isFile()) continue;
    if (existsSync(path + COMPLETED)) {
      throw new HowdahError(
        "ERR_NAME_REUSED",
        `${path + COMPLETED} exists, so ${path} could not be marked as sent. Rename one of them.`,
      );
    }
    const lines =
      status.size === 0 ? [[Buffer.alloc(0)]] : linesOf(createReadStream(path), LINE_RULES.folder);
    yield { lines, sentBefore, note };
    await rename(path, path + COMPLETED);
    await note.remove();
  }
}

function inputsOf({ dirname, filename }: AvroClientFlags): AsyncIterable<LineInput> | LineInput[] {
  if (dirname !== undefined) return filesOfFolder(dirname);
  if (filename === undefined) return [{ lines: linesOf(process.stdin, LINE_RULES.file) }];
  if (statSync(filename, { throwIfNoEntry: false })?.isDirectory())
    throw new HowdahError("EISDIR", `${filename} is a folder. Send its files with --dirname.`);
  return [{ lines: linesOf(createReadStream(filename), LINE_RULES.file) }];
}

async function sendLines(
  client: RpcClient,
  inputs: AsyncIterable<LineInput> | LineInput[],
  headers: Map<string, string>,
): Promise<void> {
  let sent = 0;
  try {
    for await (const { lines, sentBefore = 0, note } of inputs) {
      let read = 0;
      for await (const some of lines) {
        const unsent = some.slice(Math.max(sentBefore - read, 0));
        read += some.length;
        let accepted = 0;
        try {
          await client.appendBatch(unsent.map((body) => ({ headers, body })));
          accepted = unsent.length;
        } catch (error) {
          if (!(error instanceof PartialBatchError)) throw error;
          accepted = error.accepted;
          throw error.cause;
        } finally {
          sent += accepted;
          if (accepted > 0) await note?.write(read - unsent.length + accepted);
        }
      }
    }
  } catch (error) {
    const cause = error as Error;
    if (sent === 0) throw cause;
    throw new HowdahError("ERR_DELIVERY", `Stopped after ${sent} lines were accepted. ${cause.message}`, {
      cause,
    });
  }
}

export async function run(args: string[]): Promise<number> {
  const flags = parseFlags(args);
  const headers = flags.headerFile ? await readPropertiesFile(flags.headerFile) : new Map();
  const client = createRpcClient(await clientProperties(flags));
  try {
    if (!flags.dryrun) await sendLines(client, inputsOf(flags), headers);
    return 0;
  } finally {
    await client.close();
  }
}
