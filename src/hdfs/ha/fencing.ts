import { spawn } from "node:child_process";
import { once } from "node:events";
import type { Abortable } from "../../base/deadline.ts";
import { messageOf } from "../../base/errors.ts";
import { formatAddress } from "../../net/address.ts";
import { type Configuration, invalidSetting } from "../conf/configuration.ts";
import { timeLimit } from "./keys.ts";
import type { HaMember } from "./member.ts";

/** Makes sure that `from` is no longer active before `to` takes over, or throws. */
type Fence = (from: HaMember, to: HaMember, options: Abortable) => Promise<void>;

export interface FencingMethod {
  /** As the configuration has it. */
  readonly text: string;
  readonly fence: Fence;
}

const COMMAND_TIMEOUT_MS = 600_000;
/** Linux refuses to start a program that has a variable of 128 KiB. */
const MAX_VARIABLE_LENGTH = 32 * 1024;

/** The lines of `dfs.ha.fencing.methods`, to be tried in order. */
export function fencingMethods(member: HaMember): FencingMethod[] {
  const key = member.key("dfs.ha.fencing.methods");
  const lines = (member.conf.get(key) ?? "")
    .split(/\r?\n/)
    .flatMap((line) => line.replace(/#.*/, "").trim() || []);
  if (lines.length === 0) {
    const advice = "A failover needs a way to stop the old active. With JournalNodes, shell(true) will do";
    throw invalidSetting(key, "", advice);
  }
  return lines.map((text) => {
    const [, name, argument = ""] = /^(shell|sshfence)(?:\((.*)\))?$/.exec(text) ?? [];
    const fence = name === "shell" ? shellFence(argument) : name && sshFence(argument);
    if (fence) return { text, fence };
    throw invalidSetting(key, text, "Write shell(command), shell(for new,for old) or sshfence(user:port)");
  });
}

/** Gives why each method failed, or nothing once one has worked. */
export async function tryFencing(
  methods: readonly FencingMethod[],
  ...[from, to, options]: Parameters<Fence>
): Promise<string[] | undefined> {
  const failures: string[] = [];
  for (const { text, fence } of methods) {
    try {
      await fence(from, to, options);
      return undefined;
    } catch (error) {
      options.signal?.throwIfAborted();
      failures.push(`${text} ${messageOf(error)}`);
    }
  }
  return failures;
}

/** One command is for the old active. Of two, the first is for the new one. */
function shellFence(argument: string): Fence | undefined {
  const commands = argument.split(",");
  if (commands.length > 2 || commands.some((command) => command.trim() === "")) return undefined;
  return async (from, to, options) => {
    const target = commands.length === 1 ? from : to;
    const env = { ...settingsOf(from.conf), ...describe("source", from), ...describe("target", target) };
    for (const command of commands) await run("bash", ["-e", "-c", command], env, options);
  };
}

/** Kills whatever holds the NameNode's port. A port that is closed already will do as well. */
function sshFence(argument: string): Fence | undefined {
  const [isValid, user, sshPort] = /^\s*([\w.@][\w.@-]*)?(?::(\d+))?\s*$/.exec(argument) ?? [];
  if (isValid === undefined) return undefined;
  return ({ conf, address: { host, port } }, _, options) => {
    const timeoutMs = timeLimit(conf, "dfs.ha.fencing.ssh.connect-timeout") ?? 30_000;
    const flags = [
      ["-o", "BatchMode=yes"],
      ["-o", `ConnectTimeout=${Math.ceil(Math.min(timeoutMs, COMMAND_TIMEOUT_MS) / 1000)}`],
      ...conf.list("dfs.ha.fencing.ssh.private-key-files").map((file) => ["-i", file]),
      user ? ["-l", user] : [],
      sshPort ? ["-p", sshPort] : [],
    ];
    // nc exits with 1 at a closed port, and the shell with 127 if there is no nc.
    const isClosed = `nc -z '${host.replaceAll("'", "'\\''")}' ${port}; test $? = 1`;
    const script = `PATH=$PATH:/sbin:/usr/sbin; fuser -k -n tcp ${port} || { ${isClosed}; }`;
    return run("ssh", [...flags.flat(), "--", host, script], {}, options);
  };
}

function settingsOf(conf: Configuration): Record<string, string> {
  const variables = conf.keys().map((key) => [key.replace(/[.-]/g, "_"), conf.get(key) ?? ""] as const);
  return Object.fromEntries(variables.filter(([, value]) => value.length <= MAX_VARIABLE_LENGTH));
}

function describe(prefix: string, { address, nameservice, id }: HaMember): Record<string, string> {
  return {
    [`${prefix}_address`]: formatAddress(address),
    [`${prefix}_host`]: address.host,
    [`${prefix}_port`]: String(address.port),
    [`${prefix}_nameserviceid`]: nameservice,
    [`${prefix}_namenodeid`]: id,
  };
}

/** What the command prints goes to standard error, where its operator can read it. */
async function run(
  program: string,
  args: string[],
  env: Record<string, string>,
  { signal }: Abortable,
): Promise<void> {
  const child = spawn(program, args, {
    env: { ...process.env, ...env },
    stdio: ["ignore", 2, 2],
    timeout: COMMAND_TIMEOUT_MS,
    signal,
  });
  const [code, killedBy] = await once(child, "exit");
  if (code !== 0) throw new Error(`ended with ${code ?? killedBy}`);
}
