import { besidePlainLines, timeOf } from "../tailing.ts";

export default besidePlainLines({
  name: "CRI container lines",
  keys: { format: "container" },
  write: (line, index) => `${timeOf(index)} ${index % 10 === 0 ? "stderr" : "stdout"} F ${line}`,
});
