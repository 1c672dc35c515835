import { run } from "../process.ts";

/** Runs a tool of the JDK or Maven, and fails with its output if it does. */
export async function runTool(tool: "java" | "javac" | "mvn", args: string[]): Promise<string> {
  const { code, stdout, stderr } = await run(tool, args).catch((cause) => {
    if (cause.code !== "ENOENT") throw cause;
    throw new Error(
      `"${tool}" is not on the PATH. The Java peers need a JDK (17 or later) and Maven; ` +
        "on Debian, run: apt-get install default-jdk-headless maven",
    );
  });
  if (code !== 0) throw new Error(`${tool} failed:\n${(stdout + stderr).slice(-6000)}`);
  return stdout;
}
