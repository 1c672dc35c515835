/** `hdfs ec`, with its words and its output. */
import { parseArgs } from "node:util";
import { connect, type FileSystem, HdfsError, HowdahError } from "../../hdfs/index.ts";
import { splitUri } from "../../hdfs/paths.ts";
import { parseGenericOptions } from "../dfs/generic-options.ts";
import { UsageError } from "../dfs/usage-error.ts";
import { explainWaiting } from "../dfs/waiting.ts";

interface EcOptions {
  path: string;
  policy?: string;
  replicate?: boolean;
}

interface EcCommand {
  summary: string;
  /** As the usage line shows them. Those in brackets may be left out. */
  options: string[];
  /** Gives the lines to print. */
  run(fs: FileSystem, options: EcOptions): Promise<string[]>;
}

const PATH = "-path <path>";
const POLICY = "-policy <policy>";
/** The policy that makes a folder replicated although its parent is not. */
const REPLICATION = "replication";

const commands = new Map<string, EcCommand>(
  Object.entries({
    "-listPolicies": {
      summary: "Prints every policy, and whether it is enabled",
      options: [],
      run: listPolicies,
    },
    "-getPolicy": {
      summary: "Prints a file's policy, or that of a folder's new files",
      options: [PATH],
      async run(fs, { path }) {
        const policy = await fs.getErasureCodingPolicy(path);
        return [policy?.name ?? `The erasure coding policy of ${path} is unspecified`];
      },
    },
    "-setPolicy": {
      summary: "Sets the policy of a folder's new files. With neither option, that is the cluster's default",
      options: [PATH, `[${POLICY}]`, "[-replicate]"],
      async run(fs, { path, policy, replicate }) {
        if (policy && replicate) throw new UsageError("Give -policy or -replicate, not both");
        const name = replicate ? REPLICATION : policy;
        await fs.setErasureCodingPolicy(path, name);
        const shown = `${name ?? "default"} erasure coding policy`;
        return [`Set ${shown} on ${path}`, ...(await warningIfFilled(fs, path, "setting", shown))];
      },
    },
    "-unsetPolicy": {
      summary: "Has a folder follow its parent again",
      options: [PATH],
      async run(fs, { path }) {
        await fs.unsetErasureCodingPolicy(path);
        const warning = await warningIfFilled(fs, path, "unsetting", "replicated data.");
        return [`Unset erasure coding policy from ${path}`, ...warning];
      },
    },
    "-enablePolicy": {
      summary: "Lets a policy be set on folders",
      options: [POLICY],
      async run(fs, { policy = "" }) {
        await fs.enableErasureCodingPolicy(policy);
        return [`Erasure coding policy ${policy} is enabled`];
      },
    },
    "-disablePolicy": {
      summary: "Keeps a policy from being set on more folders",
      options: [POLICY],
      async run(fs, { policy = "" }) {
        await fs.disableErasureCodingPolicy(policy);
        return [`Erasure coding policy ${policy} is disabled`];
      },
    },
  } satisfies Record<string, EcCommand>),
);

export async function run(args: string[]): Promise<number> {
  try {
    const { conf, confFiles, embeddedDir, rest } = parseGenericOptions(args);
    if (rest.some((word) => ["-help", "--help", "-h"].includes(word))) {
      console.log(help());
      return 0;
    }
    if (embeddedDir !== undefined) throw new UsageError("The embedded cluster has no erasure coding");
    const [name = "", ...words] = rest;
    const command = commands.get(name);
    if (!command) throw new UsageError(name ? `${name} is not a command` : "Name a command");
    const options = parseOptions(name, command, words);
    const { prefix } = splitUri(options.path);
    explainWaiting();
    await using fs = await connect(prefix ? `${prefix}/` : undefined, { conf, confFiles, failFast: true });
    console.log((await command.run(fs, options)).join("\n"));
    return 0;
  } catch (error) {
    if (error instanceof UsageError) {
      console.error(`ec: ${error.message}.\n${help()}`);
      return 1;
    }
    if (!(error instanceof HowdahError)) throw error;
    console.error(`ec: ${error instanceof HdfsError && error.javaClass ? error.reason : error.message}`);
    return 2;
  }
}

async function listPolicies(fs: FileSystem): Promise<string[]> {
  const lines = (await fs.listErasureCodingPolicies()).map(
    ({ name, codec, dataUnits, parityUnits, cellSize, id, state, options }) => {
      const extra = Object.entries(options).map(([key, value]) => `, ${key}=${value}`);
      const schema = `ECSchema=[Codec=${codec}, numDataUnits=${dataUnits}, numParityUnits=${parityUnits}${extra.join("")}]`;
      return `ErasureCodingPolicy=[Name=${name}, Schema=[${schema}], CellSize=${cellSize}, Id=${id}], State=${state}`;
    },
  );
  return ["Erasure Coding Policies:", ...lines];
}

async function warningIfFilled(
  fs: FileSystem,
  folder: string,
  doing: string,
  form: string,
): Promise<string[]> {
  for await (const _ of fs.opendir(folder)) {
    const what = `${doing} erasure coding policy on a non-empty directory`;
    return [`Warning: ${what} will not automatically convert existing files to ${form}`];
  }
  return [];
}

function parseOptions(name: string, { options }: EcCommand, words: string[]): EcOptions {
  const { tokens, values } = parseArgs({
    args: words.map((word) => word.replace(/^-(?=[a-z]{2})/i, "--")),
    options: { path: { type: "string" }, policy: { type: "string" }, replicate: { type: "boolean" } },
    strict: false,
    tokens: true,
  });
  const nameIn = (form: string): string => /\w+/.exec(form)?.[0] ?? "";
  for (const token of tokens) {
    const form = options.find((each) => token.kind === "option" && nameIn(each) === token.name);
    if (!form || token.kind !== "option") throw new UsageError(`${name} does not take ${words[token.index]}`);
    if (form.includes("<") && (!token.value || token.value.startsWith("-")))
      throw new UsageError(`-${token.name} needs a value`);
  }
  const missing = options.find((form) => !form.startsWith("[") && !(nameIn(form) in values));
  if (missing) throw new UsageError(`${name} needs ${missing}`);
  return { path: "/", ...values } as EcOptions;
}

function help(): string {
  return [
    "Usage: howdah ec [-fs URI] [-conf FILE] [-D KEY=VALUE] COMMAND",
    "",
    ...[...commands].map(
      ([name, { options, summary }]) => `  ${[name, ...options].join(" ")}\n      ${summary}`,
    ),
  ].join("\n");
}
