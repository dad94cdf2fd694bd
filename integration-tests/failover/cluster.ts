import { expect, onTestFinished } from 'vitest';
import { FaultProxy, faultProxy } from '../faults/fault-proxy.ts';
import { type Database, databaseAt, type Instance, nativeServer } from '../servers/index.ts';
import { standbyOf } from '../servers/postgres-tools.ts';

/** A primary and its streaming standby, behind one address that a failover moves. */
export interface Cluster {
  /** Whichever server is the primary now. */
  readonly database: Database;
  /** Lets the standby catch up, and then gives it nothing more. */
  lag(): Promise<void>;
  killPrimary(): Promise<void>;
  /** What had not reached the standby never does. */
  promoteStandby(): Promise<void>;
  /** Recovers the killed primary at an address of its own, to show what it had committed. */
  oldPrimary(): Promise<Database>;
}

const databaseOn = (server: Instance | FaultProxy): Database => databaseAt(server, 'postgres');

export async function startCluster(replication: 'synchronous' | 'asynchronous'): Promise<Cluster> {
  const primary = await nativeServer('postgres');
  const [link, address] = await Promise.all([faultProxy(primary), faultProxy(primary)]);
  const standby = await standbyOf(link);
  const [first, second] = [databaseOn(primary), databaseOn(standby)];
  if (replication === 'synchronous') {
    await first.query("alter system set synchronous_standby_names = '*'");
    await first.query('select pg_reload_conf()');
  }
  await expect
    .poll(() => first.query('select state, sync_state from pg_stat_replication'))
    .toEqual([{ state: 'streaming', sync_state: replication === 'synchronous' ? 'sync' : 'async' }]);

  return {
    database: databaseOn(address),
    async lag(): Promise<void> {
      const [written] = await first.query('select pg_current_wal_lsn() as position');
      const caughtUp = 'select where pg_last_wal_receive_lsn() >= $1';
      await expect.poll(() => second.query(caughtUp, [written?.position])).toHaveLength(1);
      link.silence();
    },
    async killPrimary(): Promise<void> {
      await primary.kill();
      await Promise.all([link.refuse(), address.refuse()]);
    },
    async promoteStandby(): Promise<void> {
      expect(await second.query('select pg_promote() as promoted')).toEqual([{ promoted: true }]);
      const moved = new FaultProxy(standby, address.port);
      onTestFinished(() => moved.refuse());
      await moved.heal();
    },
    async oldPrimary(): Promise<Database> {
      await primary.start();
      return first;
    },
  };
}
