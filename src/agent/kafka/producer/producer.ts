import type { Abortable } from "../../../base/deadline.ts";
import { HowdahError } from "../../../base/errors.ts";
import type { KafkaCluster, Topic } from "../cluster.ts";
import type { ProducerOptions } from "../options.ts";
import { groupBy } from "../partitions.ts";
import { partOf, type RecordRun, valueLength } from "../records/run.ts";
import { RecordBatchWriter, recordOverhead } from "../records/writer.ts";
import { partitionOfKey } from "./partitioner.ts";
import { Sequences } from "./sequences.ts";
import { type PartitionQueue, Shipment } from "./shipment.ts";

/** Just below the default `max.message.bytes` of every broker. */
const BATCH_BYTES = 1_000_000 - 100;

export interface OutgoingRun extends RecordRun {
  readonly topic: string;
  /** Without it, the key decides as in Java. Records with neither go to one partition for each shipment, in turn. */
  readonly partition: number | undefined;
}

/** Sends records, one shipment at a time. */
export class KafkaProducer {
  readonly cluster: KafkaCluster;
  readonly options: ProducerOptions;
  readonly sequences: Sequences;
  readonly writer = new RecordBatchWriter();
  #last: { readonly isSent: boolean } | undefined;
  #turn = Math.floor(Math.random() * 2 ** 16);

  constructor(cluster: KafkaCluster, options: ProducerOptions) {
    this.cluster = cluster;
    this.options = options;
    this.sequences = new Sequences(cluster, options);
  }

  /** Finds the records' partitions. An earlier shipment that is not sent yet must not be sent after this. */
  async prepare(runs: readonly OutgoingRun[], options: Abortable): Promise<Shipment<OutgoingRun>> {
    const queues: PartitionQueue<OutgoingRun>[] = [];
    const refused = new Map<OutgoingRun, HowdahError>();
    this.#turn++;
    for (const [name, members] of groupBy(runs, ({ topic }) => topic)) {
      const highest = members.reduce((most, { partition = 0 }) => Math.max(most, partition), 0);
      const topic = await this.#topic(name, highest, options);
      const keyless = this.#inTurn(topic);
      const partitionOf = ({ partition, key }: OutgoingRun): number =>
        partition ?? (key ? partitionOfKey(key, topic.leaders.length) : keyless);
      for (const [partition, share] of groupBy(members, partitionOf)) {
        if (partition >= topic.leaders.length) {
          for (const run of share) refused.set(run, noSuchPartition(topic, partition));
          continue;
        }
        const batches = this.#intoBatches(share, refused);
        if (batches.length > 0) queues.push({ topic: name, partition, batches });
      }
    }
    // A broker would take a new batch with the sequence number of one in doubt for a repeat, and drop it.
    if (this.#last?.isSent === false && !this.options.transactionalId) this.sequences.reset();
    const shipment = new Shipment({ queues, refused }, this);
    this.#last = shipment;
    return shipment;
  }

  /** Looks again if the topic seems to lack `partition`, which may just have been added. */
  async #topic(name: string, partition: number, { signal }: Abortable): Promise<Topic> {
    const deadline = { signal, timeoutMs: this.options.maxBlockMs };
    const find = (): Promise<Topic> =>
      this.cluster.retrying(() => this.cluster.topic(name, { signal }), deadline);
    const known = await find();
    if (partition < known.leaders.length) return known;
    this.cluster.forget(name);
    return find();
  }

  #inTurn({ leaders }: Topic): number {
    const available = leaders.flatMap((leader, partition) => (leader ? partition : []));
    return available[this.#turn % available.length] ?? 0;
  }

  #intoBatches(runs: readonly OutgoingRun[], refused: Map<OutgoingRun, HowdahError>): OutgoingRun[][] {
    const { maxRecordBytes } = this.options;
    const batches: OutgoingRun[][] = [];
    let room = 0;
    for (const run of runs) {
      const overhead = recordOverhead(run);
      let { start } = run;
      const addUpTo = (end: number): void => {
        if (end > start) batches.at(-1)?.push(partOf(run, start, end));
        start = end;
      };
      for (let index = start; index < run.end; index++) {
        const size = overhead + valueLength(run, index);
        if (size > maxRecordBytes) {
          addUpTo(index);
          refused.set(partOf(run, index, index + 1), tooLarge(size, maxRecordBytes));
          start = index + 1;
          continue;
        }
        if (size > room) {
          addUpTo(index);
          batches.push([]);
          room = Math.min(BATCH_BYTES, maxRecordBytes);
        }
        room -= size;
      }
      addUpTo(run.end);
    }
    return batches;
  }
}

function tooLarge(size: number, limit: number): HowdahError {
  const message = `It takes ${size} bytes, and kafka.producer.max.request.size is ${limit}.`;
  return new HowdahError("ERR_TOO_LARGE", `${message} Raise that and the topic's max.message.bytes.`);
}

function noSuchPartition({ name, leaders }: Topic, partition: number): HowdahError {
  const message = `Topic ${name} has partitions 0 to ${leaders.length - 1}, and no partition ${partition}.`;
  return new HowdahError("ERR_KAFKA_PARTITION", `${message} Add partitions, or name another.`);
}
