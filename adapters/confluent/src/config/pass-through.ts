import { invalidOption } from '@quittance/core';

/** librdkafka's configuration, with the callbacks that Confluent's client takes in it. */
export type Properties = Readonly<Record<string, string | number | boolean | ((...args: never[]) => unknown)>>;

interface Rule {
  readonly names: RegExp;
  /** The values that only repeat what the driver sets. */
  readonly harmless?: readonly string[];
  readonly advice: string;
}

const RULES: readonly Rule[] = [
  { names: /^(bootstrap\.servers|metadata\.broker\.list)$/, advice: 'Use brokers.' },
  { names: /^client\.id$/, advice: 'Use clientId.' },
  { names: /^group\.id$/, advice: 'Use groupId.' },
  { names: /^session\.timeout\.ms$/, advice: 'Use sessionTimeout.' },
  {
    names: /^auto\.offset\.reset$/,
    harmless: ['earliest', 'smallest', 'beginning'],
    advice: 'It could skip records. Use startFrom.',
  },
  {
    names: /^(enable\.auto\.commit|auto\.commit\.enable|enable\.auto\.offset\.store)$/,
    harmless: ['false'],
    advice: 'It would commit records that were not handled.',
  },
  {
    names: /^isolation\.level$/,
    harmless: ['read_committed'],
    advice: 'Handlers would run on the records of aborted transactions.',
  },
  { names: /^check\.crcs$/, harmless: ['false'], advice: 'librdkafka would skip a batch that fails the check.' },
  {
    names: /^allow\.auto\.create\.topics$/,
    harmless: ['false'],
    advice: 'A mistyped name would make a new topic. Create topics beforehand.',
  },
  {
    names: /^(request\.required\.)?acks$/,
    harmless: ['all', '-1'],
    advice: 'A send is confirmed only once every in-sync replica has it.',
  },
  {
    names: /^partitioner$/,
    harmless: ['murmur2_random'],
    advice: 'A key must go to the partition that quittance/kafka and the Java producer choose.',
  },
  { names: /^transactional\.id$/, advice: 'The publisher does not use transactions.' },
  { names: /^(message|delivery)\.timeout\.ms$/, advice: 'The publisher sets it, so that a call ends in 30 seconds.' },
  {
    names: /_cb$|^(enable\.partition\.eof|delivery\.report\.only\.error|log_level|log\.queue)$/,
    advice: 'The driver depends on the events that it controls.',
  },
];

/** No message quotes a value, which may be a secret. */
export function checkPassThrough(option: unknown): Properties {
  if (typeof option !== 'object' || option === null || Array.isArray(option)) {
    throw invalidOption("librdkafka must be an object of properties, such as { 'group.protocol': 'consumer' }.");
  }
  const properties: Record<string, string> = {};
  for (const [name, value] of Object.entries(option)) {
    if (value === undefined) continue;
    // librdkafka also takes a topic's properties with this prefix.
    const rule = RULES.find(({ names }) => names.test(name.replace(/^topic\./, '')));
    if (rule?.harmless?.includes(String(value).toLowerCase())) continue;
    if (rule) throw invalidOption(`librdkafka['${name}'] cannot be set. ${rule.advice}`);
    if (!['string', 'number', 'boolean'].includes(typeof value)) {
      throw invalidOption(`librdkafka['${name}'] must be a string, a number or a boolean.`);
    }
    properties[name] = String(value);
  }
  return properties;
}
