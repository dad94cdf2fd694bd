export { type ConfluentPublisherOptions, confluentPublisher } from './publish/publisher.ts';
export { type ConfluentSourceOptions, confluentSource } from './source.ts';
