import { ask } from '../trial/postgres.ts';

/** Adds copies of an operation that a worker really made, under other keys. */
export async function fill(url: string, operations: number): Promise<void> {
  const changed: Record<string, string> = {
    id: 'n',
    key: 'md5(n::text)',
    retained_until: `now() + interval '1 day' + n * interval '1 ms'`,
  };
  const columns = await ask<{ name: string }>(
    url,
    `select column_name as name from information_schema.columns
      where table_schema = 'quittance' and table_name = 'operations' order by ordinal_position`,
  );
  await ask(
    url,
    `insert into quittance.operations overriding system value
     select ${columns.map(({ name }) => changed[name] ?? `model.${name}`).join(', ')}
       from (select * from quittance.operations limit 1) model, generate_series(-${operations}, -1) n`,
  );
  await ask(url, 'vacuum analyze quittance.operations');
  await ask(url, 'checkpoint');
}
