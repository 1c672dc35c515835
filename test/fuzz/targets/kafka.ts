import { Reader, Writer } from "#kafka-library";
import { loginOf, parseJaasFile, parseLoginModule } from "../../../src/agent/kafka/config/jaas.ts";
import { fetchAnswers } from "../../../src/agent/kafka/data-calls.ts";
import { splitFetch } from "../../../src/agent/kafka/records/fetched.ts";
import { At, CODECS } from "../../../src/agent/kafka/records/layout.ts";
import { MIN_MESSAGE_BYTES } from "../../../src/agent/kafka/records/legacy.ts";
import { endpointsOf } from "../../../src/agent/kafka/zookeeper.ts";
import { SentEvents } from "../../../src/agent/sinks/kafka/sent-events.ts";
import { decodeCursor } from "../../../src/agent/sources/kafka/checkpoint.ts";
import { RecordConverter } from "../../../src/agent/sources/kafka/events.ts";
import { BatchBuilder, EventBatch } from "../../../src/flume/events/batch.ts";
import { batchOf, legacyMessage, legacyWrapper, record, recordsIn } from "../../agent/kafka/support.ts";
import { neverFails, type Targets } from "../target.ts";

const flumeEvent = EventBatch.from([{ headers: { a: "b" }, body: "body ".repeat(30) }]).bytes;
const records = [record(flumeEvent, { key: "k", headers: { h: "v" } }), record("", { timestamp: 2e12 })];
const batches = [
  ...(await Promise.all(CODECS.map((codec) => batchOf(records, { codec, baseOffset: 5 })))),
  legacyMessage({ offset: 1, magic: 0, value: "old" }),
  legacyWrapper(9, ["a", "b"]),
];
const formats = [
  { isFlumeEvent: false, topicHeader: "topic", headerNames: new Map() },
  { isFlumeEvent: true, topicHeader: undefined, headerNames: new Map([["x", "h"]]) },
];

const partition = Writer.create()
  .appendInt32(1)
  .appendString("t", false)
  .appendInt32(1)
  .append(Buffer.alloc(30));
const answer = partition
  .appendInt32(1)
  .appendInt64(7n)
  .appendInt64(5n)
  .appendBytes(Buffer.concat(batches), false);

export const kafka: Targets = {
  "kafka-fetch": {
    samples: [Buffer.concat([Buffer.alloc(10), answer.buffer])],
    run(input) {
      for (const { batches: bytes, aborted } of fetchAnswers(Reader.from(input)))
        splitFetch(bytes, 0, aborted);
    },
    // The connection reports whatever the library's reader throws as an answer that cannot be read.
    explains: (error) => /OUT_OF_BOUNDS/.test(error.code),
  },
  // A mutant would fail its CRC, so this starts behind that check.
  "kafka-records": {
    samples: batches,
    async run(bytes) {
      if (bytes.length < (bytes[At.magic] === 2 ? At.records : MIN_MESSAGE_BYTES)) return;
      const all = await recordsIn({ bytes, end: 0 });
      await neverFails(() => {
        for (const format of formats) {
          const [converter, builder] = [
            new RecordConverter({ topic: "t", partition: 0 }, format),
            new BatchBuilder(),
          ];
          for (const each of all) converter.append(each, builder);
          const { bytes: encoded, length } = builder.build();
          EventBatch.fromBytes(encoded, length);
        }
      })(bytes, "");
    },
  },
  "kafka-jaas": {
    samples: [
      '/* a */ KafkaClient {\n x.Krb5LoginModule required useKeyTab=true keyTab="/a\\\\b" // c\n serviceName=kafka; };',
      "x.PlainLoginModule required username='u' password=\"p\";",
    ],
    run(input) {
      const text = input.toString();
      if (text.includes("{")) loginOf("GSSAPI", parseJaasFile(text), undefined);
      else loginOf("PLAIN", parseLoginModule(text), undefined);
    },
  },
  "kafka-checkpoint": {
    samples: ["howdah.1 0a1b:100:50:0 0a1b:20:80:f01"],
    run: (input) => SentEvents.parse(input.toString()).among({ epoch: "0a1b", sequence: 90 }, 20)(3),
  },
  "kafka-cursor": {
    samples: ['{"version":1,"group":"g","topicId":"l","mark":"m","offset":15}'],
    run: (input) => decodeCursor("c", input.toString()),
  },
  "kafka-broker-node": {
    samples: [
      '{"listener_security_protocol_map":{"IN":"SSL"},"endpoints":["IN://[::1]:9093","PLAINTEXT://a:1"]}',
    ],
    run: (input) => endpointsOf(input.toString(), "SSL"),
  },
};
