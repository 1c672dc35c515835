import { besidePlainLines } from "../tailing.ts";

/** Of each forty lines, the last twenty are a stack trace. */
const place = (index: number): number => index % 40;

export default besidePlainLines({
  name: "Java stack traces",
  // The clock runs until the file's last event has waited for this.
  keys: { multiline: "java", "multiline.timeout": 10 },
  write(line, index) {
    const start = place(index) < 20 ? "" : place(index) === 20 ? "java.io.IOException: " : "\tat ";
    return (start + line).slice(0, line.length);
  },
  startsEvent: (index) => place(index) < 20,
});
