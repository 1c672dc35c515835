import { BatchBuilder } from "../../../flume/events/batch.ts";
import type { SampleEvents, SourcePreview } from "../../contracts/preview.ts";
import { messagesOfSample } from "../../framing/sample.ts";
import { RecordConverter } from "./events.ts";
import type { EventFormat } from "./options.ts";

const NO_KEY_OR_HEADERS = { keyStart: -1, keyEnd: -1, headerCount: 0, headersStart: 0 };

/** Each line of the sample is the value of a record in the topic's first partition. */
export function previewRecords(topic: string, format: EventFormat): SourcePreview {
  const converter = new RecordConverter({ topic, partition: 0 }, format);
  const builder = new BatchBuilder();
  return {
    *read(sample): Generator<SampleEvents> {
      let offset = 0;
      for (const bytes of messagesOfSample(sample.bytes)) {
        const record = { ...NO_KEY_OR_HEADERS, bytes, valueStart: 0, valueEnd: bytes.length };
        const rejection = converter.append({ ...record, offset: offset++, timestamp: Date.now() }, builder);
        yield { batch: builder.build(), rejected: rejection && [rejection] };
      }
    },
  };
}
