export { type KafkaPublisherOptions, kafkaPublisher } from './publish/publisher.ts';
export { type KafkaSourceOptions, kafkaSource } from './source.ts';
