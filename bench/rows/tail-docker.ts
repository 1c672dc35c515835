import { besidePlainLines, timeOf } from "../tailing.ts";

export default besidePlainLines({
  name: "Docker container lines",
  keys: { format: "container" },
  write: (line, index) =>
    JSON.stringify({ log: `${line}\n`, stream: index % 10 === 0 ? "stderr" : "stdout", time: timeOf(index) }),
});
