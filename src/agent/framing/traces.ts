/** A line of which the text is made only when it is asked for, since the first character decides about most. */
export interface TraceLine {
  /** Only ASCII is sure to be right. It is empty for an empty line. */
  readonly first: string;
  text(): string;
}

/** Is given each line of one stream in turn, and says whether it belongs to the event before it. */
export type Continues = (line: TraceLine) => boolean;

const isIndented = ({ first }: TraceLine): boolean => first === "\t" || first === " ";
const startsWithLetter = ({ first }: TraceLine): boolean => {
  const lowerCase = first.charCodeAt(0) | 0x20;
  return lowerCase >= 0x61 && lowerCase <= 0x7a;
};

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
    if (line.first === "" || isIndented(line)) {
      if (hasFrames || !JAVA_FRAME.test(line.text())) return true;
      hasFrames = true;
      messageLinesLeft = 0;
      return true;
    }
    const text = startsWithLetter(line) || messageLinesLeft > 0 ? line.text() : "";
    const isCause = text !== "" && JAVA_CAUSE.test(text);
    const isUncaught = text.startsWith('Exception in thread "');
    if (isCause || isUncaught || (text !== "" && JAVA_THROWABLE.test(text))) {
      const continues = isCause || !(isUncaught || hasFrames);
      hasFrames = false;
      messageLinesLeft = MAX_MESSAGE_LINES;
      return continues;
    }
    hasFrames = false;
    if (messageLinesLeft > 0 && LOG_RECORD.test(text)) messageLinesLeft = 0;
    if (messageLinesLeft === 0) return false;
    messageLinesLeft--;
    return true;
  };
}

const PYTHON_CHAIN = /^(?:During handling of the above exception|The above exception was the direct cause)/;
/** SQLAlchemy's messages have lines in brackets, which are no records. */
const PYTHON_RECORD =
  /^(?:\d\d|[{<]|\[(?!SQL: |parameters: )|[A-Z][a-z]{2} +\d|.{0,80}\b(?:DEBUG|INFO|WARNING|ERROR|CRITICAL)\b)/;

/** Whether a line starts with a time, a bracket or a level. */
function startsAsRecord(line: TraceLine): boolean {
  const { first } = line;
  return "0123456789[{<".includes(first) || ("DIWEC".includes(first) && PYTHON_RECORD.test(line.text()));
}

/**
 * A log record with the traceback that follows it, the exception's message, and any traceback chained to it.
 * Nothing marks the end of a message, so it has more than one line only in a log whose records can be told from it.
 */
function python(): Continues {
  let state: "record" | "frames" | "message" = "record";
  let areRecordsMarked = true;
  let messageLinesLeft = 0;
  return (line) => {
    const before = state;
    if (line.first === "" || isIndented(line)) return true;
    if (line.first === "T" && line.text() === "Traceback (most recent call last):") {
      state = "frames";
      areRecordsMarked ||= before === "message";
      return before !== "message";
    }
    if (before === "frames") {
      state = "message";
      messageLinesLeft = areRecordsMarked ? MAX_MESSAGE_LINES : 0;
      return true;
    }
    state = "record";
    if (before === "message") {
      const text = line.text();
      if (PYTHON_CHAIN.test(text)) return true;
      if (messageLinesLeft-- > 0 && !PYTHON_RECORD.test(text)) {
        state = "message";
        return true;
      }
    }
    areRecordsMarked = startsAsRecord(line);
    return false;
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
    if (isIndented(line) || (isInTrace && GO_STACK.test(line.text()))) return true;
    const text = startsWithLetter(line) ? line.text() : "";
    const isGoroutine = GO_GOROUTINE.test(text);
    isInTrace = isGoroutine || GO_PANIC.test(text);
    return isGoroutine;
  };
}

export const TRACES: Record<"java" | "python" | "go", () => Continues> = { java, python, go };
