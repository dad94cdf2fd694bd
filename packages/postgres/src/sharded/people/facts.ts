import { groupBy, hasCode, type LedgerFacts, messageOf, shardsNamed, type WeakLink } from '@quittance/core';
import type { Fanout } from './fanout.ts';
import type { Failure } from './outcomes.ts';

/** A shard that cannot be used is one weak link, and hides nothing that the others have to say. */
export async function facts(fan: Fanout): Promise<LedgerFacts> {
  const { down } = await fan.reach(fan.all);
  // Its own facts say that, in words that a worker with `migrate: true` can pass over.
  const unusable: Failure[] = down.filter(({ error }) => !hasCode(error, 'SCHEMA_TOO_OLD'));
  const asked = fan.all.filter((shard) => !unusable.some(({ name }) => name === shard.name));
  const read = await Promise.all(
    asked.map(({ name, ledger }) =>
      ledger['~store'].operating.facts().then(
        (own) => ({ name, ...own }),
        (error: unknown) => void unusable.push({ name, error }),
      ),
    ),
  );
  const found = read.filter((each) => each !== undefined);
  const once = <Item>(of: (facts: LedgerFacts) => readonly Item[]): Array<{ item: Item; where: string }> => {
    const items = found.flatMap((each) => of(each).map((item) => ({ item, name: each.name })));
    return [...groupBy(items, ({ item }) => JSON.stringify(item)).values()].map((same) => ({
      item: same[0]?.item as Item,
      where: shardsNamed(same.map(({ name }) => name)),
    }));
  };
  return {
    durability:
      once(({ durability }) => [durability])
        .map(({ item, where }) => `On ${where}, ${item}`)
        .join('. ') || 'No shard answers',
    weakLinks: [
      ...unusable.map(unusableLink),
      ...once(({ weakLinks }) => weakLinks).map(({ item, where }) => ({
        ...item,
        problem: `On ${where}: ${item.problem}`,
      })),
    ],
    unknown: once(({ unknown }) => unknown).map(({ item, where }) => `on ${where}, ${item}`),
  };
}

function unusableLink({ name, error }: Failure): WeakLink {
  return {
    code: 'shard-unusable',
    problem: `Shard ${name}: ${messageOf(error)}`,
    fix: 'Mend that, and run the doctor again.',
  };
}
