import { invalidOption } from '@quittance/core';
import type { Shard, Shards } from '../options.ts';

// Each shard counts its own rows from 1. So an id that a person sees begins with its shard's name, as in `eu:17`.

/** The fields that hold such an id, wherever they are in an answer. */
const ID_FIELDS = ['custodyId', 'custodyIds', 'incident'];

export function idOn({ name }: Shard, id: string): string {
  return `${name}:${id}`;
}

/** The shard that an id names, and the id as that shard knows it. */
export function splitId(shards: Shards, option: string, id: unknown): { shard: Shard; id: string } {
  const [, name = '', own] = /^([\w-]+):(.+)$/.exec(String(id).trim()) ?? [];
  const shard = shards.named(name);
  if (shard && own) return { shard, id: own };
  throw invalidOption(
    `${option} (${JSON.stringify(String(id).slice(0, 80))}) must begin with the name of its shard and a colon, as it ` +
      `does in a list. The shards are: ${shards.all.map((each) => each.name).join(', ')}.`,
  );
}

/** One shard's answer, with that shard's name on each id in it. */
export function withShardIds<Answer>(shard: Shard, answer: Answer, field = ''): Answer {
  if (typeof answer === 'string') return (ID_FIELDS.includes(field) ? idOn(shard, answer) : answer) as Answer;
  if (Array.isArray(answer)) return answer.map((item) => withShardIds(shard, item, field)) as Answer;
  if (!answer || Object.getPrototypeOf(answer) !== Object.prototype) return answer;
  const fields = Object.entries(answer).map(([name, value]) => [name, withShardIds(shard, value, name)]);
  return Object.fromEntries(fields);
}

/** For an incident or a decision, whose id is called just that. */
export function withOwnId<Item extends { readonly id: string }>(shard: Shard, item: Item): Item {
  return { ...item, id: idOn(shard, item.id) };
}
