import { randomUUID } from 'node:crypto';
import { createOutbox } from 'quittance';
import { describe, expect, it } from 'vitest';
import { addAll, refused, scripted, startRelay, until } from '../../packages/core/test/outbox/post.ts';
import { latch } from '../../packages/core/test/worker/shop.ts';
import { bystander, ledgerFor, sessionsWaitingOn, userPool } from '../ledger/subject.ts';
import { freshDatabase } from '../servers/index.ts';

async function open(options = {}) {
  const database = await freshDatabase();
  const another = () => ledgerFor({ connectionString: database.url, ...options });
  const ledger = another();
  await ledger.migrate();
  const pool = userPool({ connectionString: database.url });
  return { database, ledger, another, pool, outbox: createOutbox({ ledger, destinations: ['out'] }) };
}

describe('the outbox on Postgres', () => {
  it('publishes each key in commit order, once, with many adders, two relays and refusals', async () => {
    const { database, ledger, another, pool, outbox } = await open();
    await database.query('create table commits (n serial, body text)');
    let calls = 0;
    const out = scripted(() => (++calls % 37 === 0 ? refused() : undefined));
    await startRelay(ledger, { out });
    await startRelay(another(), { out });

    const adders = Array.from({ length: 8 }, async (_, adder) => {
      const client = await pool.connect();
      for (let n = 0; n < 60; n++) {
        const orderingKey = 'abc'[(adder + n) % 3];
        const body = `${orderingKey}${adder}-${n}`;
        await client.query('begin isolation level repeatable read');
        await outbox.add(client, 'out', { body, orderingKey });
        await client.query('insert into commits (body) values ($1)', [body]);
        await client.query(n % 10 === 9 ? 'rollback' : 'commit');
      }
      client.release();
    });
    await Promise.all(adders);
    await until(async () => expect(await ledger.outbox()).toEqual([]));

    const committed = (await database.query('select body from commits order by n')).map(({ body }) => body);
    expect(committed).toHaveLength(8 * 54);
    const byKey = (bodies) => [...'abc'].map((key) => bodies.filter((body) => body[0] === key));
    expect(byKey(out.arrived)).toEqual(byKey(committed));
  });

  it('makes a second adder of a key wait, and does not skip an entry that commits late', async () => {
    const { database, ledger } = await open();
    const out = scripted();
    await startRelay(ledger, { out });
    const [slow, second, other] = await Promise.all([1, 2, 3].map(() => bystander(database, 'select')));
    await addAll(ledger, slow, ['a1']);
    const waiting = addAll(ledger, second, ['a2']).then(() => second.query('commit'));
    await until(async () => expect(await sessionsWaitingOn(database, 'Lock')).toBeGreaterThan(0));
    await addAll(ledger, other, ['b1']);
    await other.query('commit');
    await until(() => expect(out.arrived).toEqual(['b1']));

    await slow.query('commit');
    await waiting;
    await until(() => expect(out.arrived).toEqual(['b1', 'a1', 'a2']));
  });

  it("takes over a silent relay's entries, and keeps its own through a send that outlasts the lease", async () => {
    const { database, ledger, another } = await open();
    const client = await bystander(database, 'commit');
    const answer = latch();
    const out = scripted((text) => (text === 'a1' ? answer.opened : undefined));
    await addAll(ledger, client, ['a1']);
    const slow = await startRelay(ledger, { out });
    await until(() => expect(out.sent).toHaveLength(1));

    await addAll(ledger, client, ['b1'], 'orphaned');
    const limits = { entries: 1, perKey: 1, bytes: 1, leaseMs: 9_000 };
    await ledger['~store'].outbox.claim({ destination: 'orphaned', token: randomUUID() }, limits);
    const orphaned = scripted();
    await startRelay(another(), { out, orphaned });
    await until(() => expect(orphaned.arrived).toEqual(['b1']));

    answer.open();
    await slow.stop();
    expect(await database.query('select sends, unknown_sends from quittance.outbox order by position')).toEqual([
      { sends: 1, unknown_sends: 0 },
      { sends: 2, unknown_sends: 1 },
    ]);
  });

  it('stores messages encrypted, and blocks only the key of one that cannot be decrypted', async () => {
    let lost = true;
    const flip = (bytes) => Buffer.from(bytes.map((byte) => byte ^ 0xff));
    const decrypt = (stored) => {
      if (lost && flip(stored).includes('a1-secret')) throw new Error('no such key');
      return flip(stored);
    };
    const { database, ledger, outbox } = await open({ encryption: { encrypt: flip, decrypt } });
    const client = await bystander(database, 'commit');
    await outbox.add(client, 'out', { body: 'a1-secret', headers: { card: 'secret' }, orderingKey: 'a' });
    await addAll(ledger, client, ['a2', 'b1']);
    const plain = "select from quittance.outbox where position('secret'::bytea in body || envelope) > 0";
    expect(await database.query(plain)).toEqual([]);

    const out = scripted();
    await startRelay(ledger, { out });
    await until(async () => expect(await ledger.outbox({ state: 'blocked' })).toHaveLength(1));
    const [blocked] = await ledger.outbox();
    expect(blocked).toMatchObject({ sends: 0, behind: 1, reason: expect.stringContaining('no such key') });
    expect(out.arrived).toEqual(['b1']);

    lost = false;
    await ledger.unblock(blocked, { action: 'redrive', by: 'ann', reason: 'the key is back' });
    await until(() => expect(out.arrived).toEqual(['b1', 'a1-secret', 'a2']));
    expect(
      await database.query('select interventions from quittance.outbox where id = $1', [blocked.id]),
    ).toMatchObject([{ interventions: [{ action: 'redrive', by: 'ann', reason: 'the key is back' }] }]);
  });

  it('refuses a pool, which would commit the message by itself', async () => {
    const { ledger, pool, outbox } = await open();
    await expect(outbox.add(pool, 'out', { body: 1 })).rejects.toThrow('pool.connect()');
    expect(await ledger.outbox()).toEqual([]);
  });
});
