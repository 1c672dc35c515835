import { BatchBuilder, type EventBatch, encodeHeaders } from "../../flume/events/batch.ts";
import type { Interceptor } from "../contracts/interceptor.ts";

type Headers = Map<string, string>;

/** An interceptor that changes each event's headers. */
export function editingEach(edit: (headers: Headers, body: Buffer) => void): Interceptor {
  const builder = new BatchBuilder();
  return (batch) => {
    for (const { headers, body } of batch) {
      edit(headers, body);
      builder.append(encodeHeaders(headers), body);
    }
    return builder.build();
  };
}

/** The same for a change that depends on the headers alone, and so is made once for a run of equal ones. */
export function editingHeaders(edit: (headers: Headers) => void): Interceptor {
  const builder = new BatchBuilder();
  function edited(batch: EventBatch, index: number): Buffer {
    const headers = batch.headers(index);
    edit(headers);
    return encodeHeaders(headers);
  }
  return (batch) => {
    let encoded: Buffer | undefined;
    for (let index = 0; index < batch.length; index++) {
      if (!encoded || !batch.sameHeadersAsPrevious(index)) encoded = edited(batch, index);
      builder.append(encoded, batch.body(index));
    }
    return builder.build();
  };
}

export function settingHeader(name: string, preserveExisting: boolean, nextValue: () => string): Interceptor {
  return editingHeaders((headers) => {
    if (!(preserveExisting && headers.has(name))) headers.set(name, nextValue());
  });
}
