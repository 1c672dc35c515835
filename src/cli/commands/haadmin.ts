import { createInterface } from "node:readline";
import { connectHaAdmin, type HaAdmin, type HandoverOptions, HowdahError } from "../../hdfs/index.ts";

type Force = "forceActive" | "forceFence" | "forceManual";

interface HaAdminCommand {
  summary: string;
  /** The NameNodes that it takes. */
  operands: string[];
  forces?: Force[];
  run(admin: HaAdmin, ids: [string, string], options: HandoverOptions): Promise<void>;
}

function transition(role: "active" | "standby" | "observer", ...forces: Force[]): HaAdminCommand {
  return {
    summary: `Makes a NameNode ${role}, with no fencing`,
    operands: ["ID"],
    forces: [...forces, "forceManual"],
    run: (admin, [id], options) => admin.transition(id, role, options),
  };
}

const commands = new Map<string, HaAdminCommand>(
  Object.entries({
    "-getServiceState": {
      summary: "Prints a NameNode's state",
      operands: ["ID"],
      run: async (admin, [id]) => console.log((await admin.status(id)).state),
    },
    "-getAllServiceState": {
      summary: "Prints each NameNode's address and state",
      operands: [],
      run: printStates,
    },
    "-checkHealth": {
      summary: "Fails if a NameNode is not healthy",
      operands: ["ID"],
      run: (admin, [id]) => admin.checkHealth(id),
    },
    "-transitionToActive": transition("active", "forceActive"),
    "-transitionToStandby": transition("standby"),
    "-transitionToObserver": transition("observer"),
    "-failover": {
      summary: "Has one NameNode step down, or else fences it, and makes another active",
      operands: ["FROM", "TO"],
      forces: ["forceFence", "forceActive", "forceManual"],
      async run(admin, [from, to], options) {
        await admin.failover(from, to, options);
        console.log(`Failover from ${from} to ${to} successful`);
      },
    },
  } satisfies Record<string, HaAdminCommand>),
);

/** Java's exits with -1. */
const FAILED = 255;

export async function run(args: string[]): Promise<number> {
  try {
    const { conf, nameservice, rest } = parseLeadingOptions(args);
    const [name = "", ...words] = rest;
    if (["-help", "--help", "-h"].includes(name)) {
      console.log(help());
      return 0;
    }
    const command = commands.get(name);
    if (!command) throw misuse(name ? `${name} is not a command` : "Name a command", help());
    const { ids, options } = parseWords(name, command, words);
    using admin = await connectHaAdmin({ conf, nameservice });
    if (options.forceManual) await confirmForceManual();
    await command.run(admin, ids, options);
    return 0;
  } catch (error) {
    if (!(error instanceof HowdahError)) throw error;
    console.error(`haadmin: ${error.message}`);
    return FAILED;
  }
}

async function printStates(admin: HaAdmin): Promise<void> {
  const rows = admin.ids.map(async (id) => {
    const state = await admin.status(id).then(
      ({ state }) => state,
      (error: Error) => `Failed to connect: ${error.message}`,
    );
    return `${admin.address(id).padEnd(50)} ${state.padEnd(10)}`;
  });
  console.log((await Promise.all(rows)).join("\n"));
}

async function confirmForceManual(): Promise<void> {
  process.stderr.write("--forcemanual can leave two NameNodes active, which corrupts HDFS. Go on? (Y or N) ");
  const lines = createInterface(process.stdin);
  const { value: answer = "" } = await lines[Symbol.asyncIterator]().next();
  lines.close();
  if (!/^y(es)?$/i.test(answer.trim())) throw new HowdahError("ERR_HA_REFUSED", "Nothing was changed.");
}

function parseLeadingOptions(args: string[]): {
  conf: Record<string, string>;
  nameservice: string | undefined;
  rest: string[];
} {
  const conf: Record<string, string> = {};
  const rest = [...args];
  let nameservice: string | undefined;
  while (rest[0] === "-ns" || rest[0]?.startsWith("-D")) {
    const option = rest.shift() as string;
    const value = option === "-ns" || option === "-D" ? rest.shift() : option.slice(2);
    if (!value || value.startsWith("-")) throw misuse(`${option} needs a value`, help());
    const [, key, setting = ""] = /^([^=]+)=(.*)$/s.exec(value) ?? [];
    if (option === "-ns") nameservice = value;
    else if (key) conf[key] = setting;
    else throw misuse(`Write -D ${value} as -D key=value`, help());
  }
  return { conf, nameservice, rest };
}

function parseWords(
  name: string,
  command: HaAdminCommand,
  words: string[],
): { ids: [string, string]; options: HandoverOptions } {
  const usage = `Usage: howdah haadmin [-ns NAMESERVICE] ${usageOf(name, command)}`;
  const options: HandoverOptions = {};
  for (const flag of words.filter((word) => word.startsWith("-"))) {
    const force = command.forces?.find(
      (force) => force.toLowerCase() === flag.replace(/^--?/, "").toLowerCase(),
    );
    if (!force) throw misuse(`${name} has no option ${flag}`, usage);
    options[force] = true;
  }
  const ids = words.filter((word) => !word.startsWith("-"));
  if (ids.length !== command.operands.length)
    throw misuse(`${name} takes ${command.operands.join(" and ") || "no NameNode"}`, usage);
  return { ids: ids as [string, string], options };
}

function misuse(problem: string, usage: string): HowdahError {
  return new HowdahError("ERR_USAGE", `${problem}.\n${usage}`);
}

function usageOf(name: string, { forces = [], operands }: HaAdminCommand): string {
  return [name, ...forces.map((force) => `[--${force.toLowerCase()}]`), ...operands].join(" ");
}

function help(): string {
  return [
    "Usage: howdah haadmin [-D KEY=VALUE] [-ns NAMESERVICE] COMMAND",
    "",
    ...[...commands].map(([name, command]) => `  ${usageOf(name, command)}\n      ${command.summary}`),
    "",
    "A NameNode is named by its id in dfs.ha.namenodes.NAMESERVICE, from HADOOP_CONF_DIR.",
  ].join("\n");
}
