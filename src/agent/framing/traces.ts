/** Is given each line of one stream in turn, and says whether it belongs to the event before it. */
type Continues = (line: string) => boolean;

const isIndented = (line: string): boolean => line[0] === "\t" || line[0] === " ";

const JAVA_THROWABLE = /^[a-z][\w$]*\.[\w$.]{0,300}(?:Exception|Error|Throwable|Failure)[\w$]{0,100}(?::|$)/;
const JAVA_CAUSE = /^(?:Caused by|Wrapped by|Suppressed): /;
const JAVA_FRAME = /^[ \t]+(?:at |\.\.\. \d)/;
const LOG_RECORD = /^(?:\d\d|[[{<]|(?:TRACE|DEBUG|INFO|WARN|WARNING|ERROR|SEVERE|FATAL)\b|[A-Z][a-z]{2} +\d)/;
/** An exception that is printed with no frames must not take in all that follows it. */
const MAX_MESSAGE_LINES = 20;

/** A log record with the exception that follows it: its message, frames, causes and suppressed ones. */
function java(): Continues {
  let hasFrames = false;
  let messageLinesLeft = 0;
  return (line) => {
    if (line === "" || isIndented(line)) {
      if (!JAVA_FRAME.test(line)) return true;
      hasFrames = true;
      messageLinesLeft = 0;
      return true;
    }
    const isCause = JAVA_CAUSE.test(line);
    const isUncaught = line.startsWith('Exception in thread "');
    if (isCause || isUncaught || JAVA_THROWABLE.test(line)) {
      const continues = isCause || !(isUncaught || hasFrames);
      hasFrames = false;
      messageLinesLeft = MAX_MESSAGE_LINES;
      return continues;
    }
    hasFrames = false;
    if (messageLinesLeft > 0 && LOG_RECORD.test(line)) messageLinesLeft = 0;
    return messageLinesLeft-- > 0;
  };
}

const PYTHON_CHAIN = /^(?:During handling of the above exception|The above exception was the direct cause)/;

/** A log record with the traceback that follows it, up to the exception's own line, and any chained to it. */
function python(): Continues {
  let state: "record" | "frames" | "ended" = "record";
  return (line) => {
    const before = state;
    if (line === "" || isIndented(line)) return true;
    if (line === "Traceback (most recent call last):") {
      state = "frames";
      return before !== "ended";
    }
    state = before === "frames" ? "ended" : "record";
    return before === "frames" || (before === "ended" && PYTHON_CHAIN.test(line));
  };
}

const GO_PANIC = /^(?:panic: |fatal error: |SIG[A-Z]+: )/;
const GO_GOROUTINE = /^goroutine \d+ [^[]*\[/;
const GO_STACK =
  /^(?:$|[^\s(]+\(.*\)$|created by |\[signal |runtime stack:|PC=|exit status \d|\.\.\..* frames elided)/;

/** A panic, or a log record, with the stacks of the goroutines that follow it. */
function go(): Continues {
  let isInTrace = false;
  return (line) => {
    if (isIndented(line) || (isInTrace && GO_STACK.test(line))) return true;
    const isGoroutine = GO_GOROUTINE.test(line);
    isInTrace = isGoroutine || GO_PANIC.test(line);
    return isGoroutine;
  };
}

export const TRACES: Record<"java" | "python" | "go", () => Continues> = { java, python, go };
