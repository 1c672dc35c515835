import type { Outcome } from "../process.ts";
import { type JavaOptions, startJava } from "./java.ts";
import type { HadoopConfig } from "./java-hdfs.ts";

export interface ShellOptions {
  /** As `HADOOP_CONF_DIR`. */
  confDir?: string;
  /** On top of the site files. */
  config?: HadoopConfig;
  /** As `HADOOP_USER_NAME`. */
  user?: string;
  input?: string | Uint8Array;
}

export type JavaShell = Awaited<ReturnType<typeof startJavaShell>>;

/** Java's `hdfs dfs`, served by one JVM, a command at a time. Relative local paths start from `cwd`. */
export async function startJavaShell(options: JavaOptions = {}) {
  const java = await startJava({ peer: "hadoop", ...options, main: "HdfsShell" });
  const stop = async () => void (await java.stop("SIGKILL"));

  async function run(args: string[], shellOptions: ShellOptions = {}): Promise<Outcome> {
    const { user = "", confDir = "", config = {}, input = "" } = shellOptions;
    const [code, stdout, stderr] = await java.ask("run", [user, confDir, config, input, ...args]);
    return {
      code: Number(String(code)),
      stdout: String(stdout),
      stderr: String(stderr),
      stdoutBytes: stdout,
    };
  }

  /** Gives the standard output of a command that must succeed. */
  async function output(args: string[], shellOptions?: ShellOptions): Promise<Buffer> {
    const { code, stdoutBytes, stderr } = await run(args, shellOptions);
    if (code !== 0) throw new Error(`Java's "hdfs dfs ${args.join(" ")}" exited with ${code}:\n${stderr}`);
    return stdoutBytes;
  }

  return { run, output, java, stop, [Symbol.asyncDispose]: stop };
}
