/** Avro's primitives, for components that read or write an event's bytes themselves. Kafka's varints are the same. */
export { AvroReader, encodeBytes, MAX_INT_BYTES, NO_BYTES, writeInt } from "../../avro/wire/binary.ts";
