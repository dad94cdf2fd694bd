import { handlersIn } from '../handler/handler-option.ts';
import type { OperatingStore } from '../ports/ledger/operating.ts';
import type { ConsumerConfig, ConsumerOptions } from './consumer.ts';

/** What the ledger calls a consumer, and its source if that has run before. */
export interface KnownNames {
  readonly name: string;
  readonly knownAs: string | undefined;
}

export type NameStore = Pick<OperatingStore, 'namesOf' | 'consumersOf'>;

/** A source keeps its first name where only its settings have changed, unless another consumer has `taken` that. */
export async function namesInLedger(
  { name, source, handler }: Pick<ConsumerOptions, 'name' | 'source' | 'handler'>,
  taken: readonly string[],
  store: NameStore,
): Promise<KnownNames> {
  if (!source.formerNames) return { name: name ?? source.name, knownAs: undefined };
  const own = await store.namesOf(name ?? source.name);
  const ofWorkflows = await store.consumersOf(handlersIn(handler).map(({ policy }) => policy.workflow));
  const among = (names: readonly string[]): string | undefined =>
    names.includes(source.name) ? source.name : source.formerNames?.(names).find((old) => !taken.includes(old));
  const found = name === undefined ? among(ofWorkflows) : (among(own) ?? among(ofWorkflows));
  const knownAs = found ?? (own.length > 0 ? source.name : undefined);
  return { name: name ?? knownAs ?? source.name, knownAs };
}

/** The consumers, each under the names that the ledger has for it. */
export async function withKnownNames(
  consumers: readonly ConsumerConfig[],
  store: NameStore,
): Promise<Array<ConsumerConfig & KnownNames>> {
  const taken = consumers.flatMap(({ name, source }) => [name, source.name]);
  const result: Array<ConsumerConfig & KnownNames> = [];
  for (const consumer of consumers) {
    const { source, named, handlers } = consumer;
    const given = { name: named ? consumer.name : undefined, source, handler: handlers };
    const { name, knownAs } = await namesInLedger(given, taken, store);
    taken.push(knownAs ?? name);
    result.push({ ...consumer, name, knownAs, contract: { ...consumer.contract, consumer: name } });
  }
  return result;
}
