import { connect, type Socket } from 'node:net';
import type { Publisher, Source } from '@quittance/core';
import { kafkaRelay } from '../faults/kafka-relay.ts';

/** What any process needs to make a source or a publisher. */
export interface Spec {
  /** `sqs` stands for `sqsSource` and `sqsPublisher` from `quittance/sqs`. */
  readonly adapter: string;
  readonly options: object;
  /** Put in `process.env` just before the factory is called, and left there. The next spec may overwrite it. */
  readonly env?: Readonly<Record<string, string>>;
  /** Where every connection goes, for a client that would otherwise go on to the address its broker advertises. */
  readonly tunnel?: { readonly host: string; readonly port: number };
}

/** Spelled out so that a bundler finds them. A process still loads only the client of the broker in use. */
const adapters: Record<string, () => Promise<object>> = {
  amqp: () => import('quittance/amqp'),
  confluent: () => import('quittance/confluent'),
  kafka: () => import('quittance/kafka'),
  pubsub: () => import('quittance/pubsub'),
  sqs: () => import('quittance/sqs'),
};

async function optionsThrough(adapter: string, tunnel: NonNullable<Spec['tunnel']>): Promise<object> {
  if (adapter === 'confluent') return { brokers: [await kafkaRelay(tunnel)] };
  return {
    socketFactory: ({ onConnect }: { onConnect(): void }): Socket => connect({ ...tunnel, noDelay: true }, onConnect),
  };
}

async function make<Made>(spec: Spec, kind: 'Source' | 'Publisher'): Promise<Made> {
  const { adapter, options, env, tunnel } = spec;
  const load = adapters[adapter];
  if (!load) throw new Error(`Add the adapter "${adapter}" to the list in integration-tests/brokers/spec.ts.`);
  const entryPoint = await load();
  const tunnelling = tunnel && (await optionsThrough(adapter, tunnel));
  Object.assign(process.env, env);
  return Reflect.get(entryPoint, adapter + kind)({ ...options, ...tunnelling });
}

export function sourceOf(spec: Spec): Promise<Source> {
  return make(spec, 'Source');
}

export function publisherOf(spec: Spec): Promise<Publisher> {
  return make(spec, 'Publisher');
}
