import { besidePlainLines, timeOf } from "../tailing.ts";

/** A program that logs JSON, whose every quote Docker escapes. It escapes `<` and `>` too. */
export default besidePlainLines({
  name: "Docker container lines of JSON",
  keys: { format: "container" },
  write(line, index) {
    const record = JSON.stringify({ level: "info", caller: "http/server.go:112", error: "<nil>", msg: "" });
    const log = `${record.slice(0, -2)}${line.slice(record.length)}"}\n`;
    return JSON.stringify({ log, stream: index % 10 === 0 ? "stderr" : "stdout", time: timeOf(index) })
      .replace("<", "\\u003c")
      .replace(">", "\\u003e");
  },
});
