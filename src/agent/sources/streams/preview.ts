/** Gives a sample to a network source's own protocol code, in place of a socket. */
import type { SampleEvents, SourcePreview } from "../../contracts/preview.ts";
import { messagesOfSample } from "../../framing/sample.ts";
import type { StreamIntake } from "./intake.ts";
import type { Conversation } from "./tcp.ts";
import type { DatagramReader } from "./udp.ts";

export const SAMPLE_SENDER = { address: "127.0.0.1", port: 49_152, name: "127.0.0.1:49152" } as const;

/** The sample is all that one connection sends. */
export function connectionPreview(
  converse: (intake: Pick<StreamIntake, "put">) => Conversation,
): SourcePreview {
  return {
    async *read({ bytes }): AsyncGenerator<SampleEvents> {
      const received: SampleEvents[] = [];
      const conversation = converse({
        async put(events): Promise<[]> {
          received.push(events);
          return [];
        },
      });
      if (await conversation.receive(bytes, false)) await conversation.receive(Buffer.alloc(0), true);
      await conversation.end?.();
      yield* received;
    },
  };
}

/** Each line of the sample is a datagram. */
export function datagramPreview(read: DatagramReader): SourcePreview {
  const { address, name: sender } = SAMPLE_SENDER;
  return {
    async *read(sample): AsyncGenerator<SampleEvents> {
      for (const bytes of messagesOfSample(sample.bytes)) yield await read([{ bytes, address, sender }]);
    },
  };
}
