import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.gson.Gson;
import java.io.BufferedOutputStream;
import java.io.FileOutputStream;
import java.io.PrintStream;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.Future;
import org.apache.kafka.clients.admin.*;
import org.apache.kafka.clients.consumer.*;
import org.apache.kafka.clients.producer.*;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.*;

/** Kafka's Java clients, and Flume agents that use them, in one JVM. Takes the bootstrap servers. */
public final class KafkaPeer {
  /** A record as JSON has it. */
  static final class Item {
    String key;
    String value;
    Integer partition;
    Long offset;
    Long timestamp;
    Map<String, String> headers = new HashMap<>();
  }

  private final Gson gson = new Gson();
  private final FlumeAgents agents = new FlumeAgents();
  private final Map<String, Producer<String, String>> producers = new HashMap<>();
  private final Map<String, Object> common;
  private final Admin admin;

  private KafkaPeer(String servers) {
    common = Map.of("bootstrap.servers", servers, "retry.backoff.ms", "20");
    admin = Admin.create(common);
  }

  public static void main(String[] args) throws Exception {
    Harness.serve(new KafkaPeer(args[0])::handle);
  }

  private List<?> handle(String command, Harness.Request request) throws Exception {
    if (command.equals("flume")) return agents.handle(request.text(), request);
    String name = request.text();
    switch (command) {
      case "createTopic" -> {
        NewTopic topic = new NewTopic(name, request.integer(), (short) request.integer());
        admin.createTopics(List.of(topic.configs(request.map()))).all().get();
      }
      case "deleteTopic" -> admin.deleteTopics(List.of(name)).all().get();
      case "growTopic" -> admin.createPartitions(Map.of(name, NewPartitions.increaseTo(request.integer()))).all().get();
      case "deleteRecords" -> {
        TopicPartition partition = new TopicPartition(name, request.integer());
        admin.deleteRecords(Map.of(partition, RecordsToDelete.beforeOffset(request.integer()))).all().get();
      }
      case "addScramUser" -> {
        var info = new ScramCredentialInfo(ScramMechanism.fromMechanismName(request.text()), 4096);
        admin.alterUserScramCredentials(List.of(new UserScramCredentialUpsertion(name, info, request.text()))).all().get();
      }
      case "produce" -> produce(name, request.map(), request.text(), gson.fromJson(request.text(), Item[].class));
      case "consume" -> {
        return List.of(gson.toJson(consume(name)));
      }
      case "load" -> load(name, Path.of(request.text()));
      case "dump" -> {
        try (var out = new PrintStream(new BufferedOutputStream(new FileOutputStream(request.text()), 1 << 16))) {
          read(name, new ByteArrayDeserializer(), record -> {
            out.writeBytes(record.value());
            out.write('\n');
          });
        }
      }
      case "endOf" -> {
        var ends = admin.listOffsets(Map.of(new TopicPartition(name, 0), OffsetSpec.latest())).all().get();
        return List.of(ends.values().iterator().next().offset());
      }
      case "replicas" -> {
        var partitions = admin.describeTopics(List.of(name)).all().get().get(name).partitions();
        return List.of(gson.toJson(partitions.stream()
            .map(each -> Map.of("leader", each.leader() == null ? -1 : each.leader().id(), "inSync", each.isr().size()))
            .toList()));
      }
      case "commitHistory" -> {
        return List.of(gson.toJson(commitHistory(name)));
      }
      case "offsets" -> {
        Map<String, List<?>> offsets = new TreeMap<>();
        admin.listConsumerGroupOffsets(name).partitionsToOffsetAndMetadata().get()
            .forEach((partition, found) -> offsets.put(partition.toString(), List.of(found.offset(), found.metadata())));
        return List.of(gson.toJson(offsets));
      }
      case "setOffset" -> {
        TopicPartition partition = new TopicPartition(request.text(), request.integer());
        admin.alterConsumerGroupOffsets(name, Map.of(partition, new OffsetAndMetadata(request.integer(), request.text()))).all().get();
      }
      case "shares" -> {
        ConsumerGroupDescription group = admin.describeConsumerGroups(List.of(name)).all().get().get(name);
        return group.members().stream().map(member -> member.assignment().topicPartitions().size()).toList();
      }
      default -> throw new IllegalArgumentException("Unknown command: " + command);
    }
    return null;
  }

  /** With a transactional id, `outcome` is commit or abort. */
  private void produce(String topic, Map<String, String> settings, String outcome, Item[] items) throws Exception {
    boolean isTransactional = settings.containsKey("transactional.id");
    Producer<String, String> producer = producers.computeIfAbsent(settings.toString(), any -> {
      Map<String, Object> all = new HashMap<>(common);
      all.putAll(Map.of("linger.ms", "1000", "metadata.max.age.ms", "200", "max.in.flight.requests.per.connection", "1"));
      all.putAll(settings);
      Producer<String, String> created = new KafkaProducer<>(all, new StringSerializer(), new StringSerializer());
      if (isTransactional) created.initTransactions();
      return created;
    });
    if (isTransactional) producer.beginTransaction();
    List<Future<?>> sends = new ArrayList<>();
    for (Item item : items) {
      var record = new ProducerRecord<>(topic, item.partition, item.timestamp, item.key, item.value);
      item.headers.forEach((header, value) -> record.headers().add(header, value.getBytes(UTF_8)));
      sends.add(producer.send(record));
    }
    producer.flush();
    for (Future<?> send : sends) send.get();
    if (isTransactional && outcome.equals("abort")) producer.abortTransaction();
    else if (isTransactional) producer.commitTransaction();
  }

  /** Sends each line of a file, all in one transaction. */
  private void load(String topic, Path file) throws Exception {
    Map<String, Object> all = new HashMap<>(common);
    all.putAll(Map.of("transactional.id", "load", "transaction.timeout.ms", "600000", "batch.size", "500000", "linger.ms", "100"));
    try (var producer = new KafkaProducer<>(all, new StringSerializer(), new StringSerializer()); var lines = Files.lines(file)) {
      producer.initTransactions();
      producer.beginTransaction();
      lines.forEach(line -> producer.send(new ProducerRecord<>(topic, line)));
      producer.commitTransaction();
    }
  }

  /** For each group, how many offsets the coordinator has stored, and how many were below the one before. */
  private Map<String, Map<String, Integer>> commitHistory(String offsetsTopic) {
    Map<String, Map<String, Integer>> groups = new HashMap<>();
    Map<ByteBuffer, Long> latest = new HashMap<>();
    read(offsetsTopic, new ByteArrayDeserializer(), record -> {
      // An offset's key has version 0 or 1 and then the group. Its value has a version and then the offset.
      ByteBuffer key = ByteBuffer.wrap(record.key());
      if (key.getShort(0) > 1 || record.value() == null) return;
      long offset = ByteBuffer.wrap(record.value()).getLong(2);
      Long before = latest.put(key, offset);
      var counts = groups.computeIfAbsent(new String(record.key(), 4, key.getShort(2), UTF_8), any -> new HashMap<>());
      counts.merge("commits", 1, Integer::sum);
      counts.merge("backwards", before != null && offset < before ? 1 : 0, Integer::sum);
    });
    return groups;
  }

  /** Partition by partition. */
  private List<Item> consume(String topic) {
    List<Item> items = new ArrayList<>();
    read(topic, new StringDeserializer(), record -> {
      Item item = new Item();
      item.key = record.key();
      item.value = record.value();
      item.partition = record.partition();
      item.offset = record.offset();
      item.timestamp = record.timestamp();
      record.headers().forEach(header -> item.headers.put(header.key(), new String(header.value(), UTF_8)));
      items.add(item);
    });
    items.sort((a, b) -> a.partition - b.partition);
    return items;
  }

  /** All that a reader of committed records sees now. */
  private <T> void read(String topic, Deserializer<T> format, java.util.function.Consumer<ConsumerRecord<T, T>> use) {
    Map<String, Object> all = new HashMap<>(common);
    all.putAll(Map.of("isolation.level", "read_committed", "fetch.max.wait.ms", "10", "max.poll.records", "100000"));
    try (var consumer = new KafkaConsumer<>(all, format, format)) {
      var partitions = consumer.partitionsFor(topic).stream().map(each -> new TopicPartition(topic, each.partition())).toList();
      consumer.assign(partitions);
      consumer.seekToBeginning(partitions);
      Map<TopicPartition, Long> ends = consumer.endOffsets(partitions);
      while (partitions.stream().anyMatch(each -> consumer.position(each) < ends.get(each)))
        consumer.poll(Duration.ofMillis(20)).forEach(use);
    }
  }
}
