import { expect, it, onTestFinished } from 'vitest';
import { PgConnection } from '../../packages/postgres/src/drivers/pg-connection.ts';
import { freshDatabase } from '../servers/index.ts';
import { userPool } from './subject.ts';

async function connected(pipeline: boolean) {
  const database = await freshDatabase();
  await database.query('create table rows (n integer)');
  const connection = new PgConnection(await userPool({ connectionString: database.url, pipeline }).connect());
  onTestFinished(() => connection.destroy());
  return { connection, stored: () => database.query('select n from rows') };
}

const insert = (n: unknown) => ({ text: 'insert into rows values ($1)', values: [n] });

it('runs nothing on a connection whose transaction did not begin', async () => {
  const { connection, stored } = await connected(false);
  connection.begin([{ text: 'select 1 / 0' }, { text: 'begin' }]);
  await expect(connection.send([insert(1)])).rejects.toThrow('division by zero');
  await expect(connection.send([insert(2)])).rejects.toThrow('division by zero');
  expect(connection.failure).toBeDefined();
  expect(await stored()).toEqual([]);
});

it.each([false, true])(
  'keeps BEGIN for the next round trip when a value cannot be written (pipeline: %s)',
  async (pipeline) => {
    const { connection, stored } = await connected(pipeline);
    connection.begin([{ text: 'begin', rowless: true }]);
    await expect(connection.send([insert({ big: 1n })])).rejects.toThrow('BigInt');
    const replies = await connection.send([insert(1), { text: '-- nothing' }, { text: 'select n from rows' }]);
    expect(replies).toMatchObject([{ command: 'INSERT', rowCount: 1 }, { rows: [] }, { rows: [{ n: 1 }] }]);
    expect(await stored()).toEqual([]);
  },
);

it('refuses COPY FROM STDIN, and goes on answering', async () => {
  const { connection } = await connected(false);
  await expect(connection.send([{ text: 'copy rows from stdin' }])).rejects.toThrow('cannot send data to COPY');
  expect(await connection.send([insert(1)])).toMatchObject([{ rowCount: 1 }]);
});
