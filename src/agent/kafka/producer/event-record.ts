import type { EventBatch } from "../../../flume/events/batch.ts";
import type { OutgoingRecord } from "./producer.ts";

/** All that the records of some events in a row have in common. */
export interface RecordEnvelope extends Omit<OutgoingRecord, "value"> {
  readonly batch: EventBatch;
  /** Whether a value is the whole `AvroFlumeEvent`, and not just the body. */
  readonly isFlumeEvent: boolean;
}

/** An event's record. It lives until the broker answers, and so is kept as small as can be for the garbage collector. */
export class EventRecord implements OutgoingRecord {
  readonly envelope: RecordEnvelope;
  /** Its event's place in the batch. */
  readonly index: number;

  constructor(envelope: RecordEnvelope, index: number) {
    this.envelope = envelope;
    this.index = index;
  }

  get topic(): OutgoingRecord["topic"] {
    return this.envelope.topic;
  }

  get partition(): OutgoingRecord["partition"] {
    return this.envelope.partition;
  }

  get key(): OutgoingRecord["key"] {
    return this.envelope.key;
  }

  get timestamp(): OutgoingRecord["timestamp"] {
    return this.envelope.timestamp;
  }

  get headers(): OutgoingRecord["headers"] {
    return this.envelope.headers;
  }

  get value(): Buffer {
    const { batch, isFlumeEvent } = this.envelope;
    return isFlumeEvent ? batch.slice(this.index, this.index + 1).bytes : batch.body(this.index);
  }

  get valueLength(): number {
    return this.envelope.isFlumeEvent ? this.value.length : this.envelope.batch.bodyLength(this.index);
  }
}
