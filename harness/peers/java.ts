import { readFile } from "node:fs/promises";
import { basename, delimiter, join, resolve } from "node:path";
import { createInterface } from "node:readline";
import { type Outcome, Process, type ProcessOptions, projectRoot } from "../process.ts";
import { cachedFolder } from "./cache.ts";
import { jarsOf } from "./maven.ts";
import type { PeerName } from "./peers.ts";
import { runTool } from "./tools.ts";

const sourceFolder = join(projectRoot, "harness/peers/java");

/** A test's JVM lives for seconds, so it is tuned to start cheaply. */
const QUICK_START = [
  "-XX:TieredStopAtLevel=1",
  "-XX:+UseSerialGC",
  "-XX:-UsePerfData",
  "-Xms96m",
  "-Xmx768m",
];

export interface JavaOptions extends ProcessOptions {
  peer?: PeerName;
  /** Put first on the class path, where Hadoop looks for its site files. */
  confDir?: string;
  /** Replaces the flags for a quick start. Benchmarks give the JVM its best case here. */
  tuning?: string[];
  jvmFlags?: string[];
  logLevel?: "error" | "warn" | "info" | "debug";
}

export interface JavaProgram extends JavaOptions {
  peer: PeerName;
  /** A class of the peer's, by its full name, or one of ours in `harness/peers/java/`. */
  main: string;
  args?: string[];
  /** Files to compile, absolute or in `harness/peers/java/`. For a class of ours, its own file by default. */
  sources?: string[];
}

/** A record is sent as its size and its entries, which `Request.map()` reads. */
export type Field = string | number | boolean | Uint8Array | Record<string, string | number | boolean>;

export class JavaProcess extends Process {
  #replies: AsyncIterator<string> | undefined;

  /** Sends a request to a program that runs `Harness.serve`. Rejects with what its handler throws. */
  async ask(command: string, fields: Field[] = []): Promise<Buffer[]> {
    this.#replies ??= createInterface(this.child.stdout)[Symbol.asyncIterator]();
    this.child.stdin.write(`${[command, ...fields].flatMap(encode).join(" ")}\n`);
    const { done, value } = await this.#replies.next();
    if (done) throw new Error(`Java ended during "${command}":\n${(await this.exited).stderr.slice(-4000)}`);
    const [status, ...encoded] = value.split(" ");
    const reply = encoded.map((field) => Buffer.from(field, "base64"));
    if (status !== "ok") throw new Error(status === "failed" ? String(reply[0]) : `Java printed: ${value}`);
    return reply;
  }
}

function encode(field: Field): string[] {
  if (field instanceof Uint8Array) return [Buffer.from(field).toString("base64")];
  if (typeof field !== "object") return encode(Buffer.from(String(field)));
  const entries = Object.entries(field);
  return [entries.length, ...entries.flat()].flatMap(encode);
}

/** Starts a JVM, which ends when this process does at the latest. */
export async function startJava(program: JavaProgram): Promise<JavaProcess> {
  const { peer, main, args = [], confDir, tuning = QUICK_START, jvmFlags = [], logLevel = "warn" } = program;
  const { sources = main.includes(".") ? [] : [`${main}.java`], cwd, input, env } = program;
  const jars = await jarsOf(peer);
  const classes = await compile(["Harness.java", ...sources], jars);
  const classPath = [confDir ?? [], join(sourceFolder, "resources"), classes, jars].flat();
  const flags = [
    "-Djava.net.preferIPv4Stack=true",
    `-Dharness.log.level=${logLevel}`,
    `-Dorg.slf4j.simpleLogger.defaultLogLevel=${logLevel}`,
    ...tuning,
    ...jvmFlags,
  ];
  // Java takes the encoding of arguments, file names and output from the locale.
  const environment = { CLASSPATH: classPath.join(delimiter), LC_ALL: "C.UTF-8", ...env };
  return new JavaProcess("java", [...flags, "Harness", main, ...args], { cwd, input, env: environment });
}

/** Runs a Java program to its end. */
export async function runJava(program: JavaProgram): Promise<Outcome> {
  return (await startJava({ input: "", ...program })).exited;
}

let jdkVersion: Promise<string> | undefined;

async function compile(sources: string[], jars: string[]): Promise<string> {
  jdkVersion ??= runTool("java", ["--full-version"]);
  const files = sources.map((source) => resolve(sourceFolder, source));
  const texts = await Promise.all(files.map((file) => readFile(file, "utf8")));
  const inputs = [await jdkVersion, jars, texts];
  return cachedFolder({ name: basename(files.at(-1), ".java"), inputs }, async (classes) => {
    await runTool("javac", [
      ...QUICK_START.map((flag) => `-J${flag}`),
      ...["-proc:none", "-encoding", "UTF-8", "-cp", jars.join(delimiter), "-d", classes, ...files],
    ]);
  });
}
