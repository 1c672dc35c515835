import type { EventBatch } from "../../../../flume/events/batch.ts";
import { EventScanner } from "../../../../flume/events/scanner.ts";
import { appendQuoted } from "../../../../formats/json/escapes.ts";
import { ByteBuilder } from "../../../../formats/spans/builder.ts";
import type { Reporter } from "../../../contracts/reporter.ts";
import type { FileFormat } from "./encoder.ts";
import { replacedBytesCounter } from "./replaced-bytes.ts";

const [START, BODY, END] = [Buffer.from('{"headers":{'), Buffer.from('},"body":'), Buffer.from("}\n")];
const [COMMA, COLON] = [0x2c, 0x3a];
const NO_BYTES = Buffer.alloc(0);

/** `{"headers":{"name":"value"},"body":"text"}` on a line for each event. The body is a string, so that all rows have one type. */
export function jsonLines(report: Reporter): FileFormat {
  const countReplaced = replacedBytesCounter(report, "The serializer avro_event would keep them.");
  const events = new EventScanner();
  const out = new ByteBuilder();
  function encode(batch: EventBatch): Buffer {
    for (events.open(batch.bytes); events.next(); ) {
      out.copy(START);
      for (let index = 0; index < events.headerCount; index++) {
        const { name, value } = events.header(index);
        if (index > 0) out.byte(COMMA);
        appendQuoted(out, name.asUtf8());
        out.byte(COLON);
        appendQuoted(out, value.asUtf8());
      }
      const body = events.body.asUtf8();
      if (body !== events.body) countReplaced(1);
      out.copy(BODY);
      appendQuoted(out, body);
      out.copy(END);
    }
    return out.take();
  }
  return () => ({ header: NO_BYTES, encode });
}
