import { type ExecFileException, execFile } from "node:child_process";
import { existsSync } from "node:fs";
import { join, resolve } from "node:path";
import { promisify } from "node:util";

/** What the script prints is moved out of the way, and `set -a` exports what it sets. */
const RUN_AND_LIST = 'set -a; source "$1" >&2; exec "$2" -p "JSON.stringify(process.env)"';

/**
 * Does what `flume-ng -c FOLDER` does that matters with no JVM: it takes the environment that `flume-env.sh`
 * leaves, and finds Hadoop's site files there. It gives the settings of the `-D` flags in `JAVA_OPTS`.
 */
export async function useConfFolder(folder: string): Promise<string[]> {
  const script = resolve(folder, "flume-env.sh");
  if (existsSync(script)) {
    const args = ["-c", RUN_AND_LIST, "bash", script, process.execPath];
    const { stdout } = await promisify(execFile)("bash", args, { timeout: 60_000 }).catch(
      // Node's own message has all that the script printed, which may include the passwords that it sets.
      ({ code, signal }: ExecFileException) => {
        const message = `${script} ended with ${signal ?? code}. Run it by hand to see why.`;
        throw Object.assign(new Error(message), { code: "ERR_CONFIG" });
      },
    );
    Object.assign(process.env, JSON.parse(stdout));
  }
  if (existsSync(join(folder, "core-site.xml"))) process.env.HADOOP_CONF_DIR = resolve(folder);
  return Array.from((process.env.JAVA_OPTS ?? "").matchAll(/(?<!\S)-D(\S+)/g), ([, setting = ""]) => setting);
}
