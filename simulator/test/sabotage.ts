import { Proof } from '../../packages/core/src/settle/proof.ts';
import { stampOf } from '../../packages/postgres/src/rules/operation-id.ts';
import { THIS_VERSION } from '../library.ts';

/** The database, with some of the calls of each process's ledger replaced by faulty ones. */
export function sabotaged(database, replace) {
  return {
    async empty(...parts) {
      const connect = await database.empty(...parts);

      return (library) => {
        const ledger = connect(library);
        const store = ledger['~store'];
        const faulty = replace(store, () => connect(library)['~store']);
        return { ...ledger, '~store': { ...store, ...faulty } };
      };
    },
  };
}

/** The database, with each statement of each process's ledger rewritten. */
export function rewritten(database, rewrite) {
  const faulty = (connection) => {
    const send = connection.send.bind(connection);
    connection.send = (statements) => send(statements.map((each) => ({ ...each, text: rewrite(each.text) })));
    return connection;
  };
  const ledgerOn = (real) =>
    THIS_VERSION.ledgerOn({
      ...real,
      ready: () => real.ready(),
      connect: (...request) => real.connect(...request).then(faulty),
      connectHandler: (request) => real.connectHandler(request).then(faulty),
    });
  return {
    async empty(...parts) {
      const connect = await database.empty(...parts);
      return () => connect({ ...THIS_VERSION, ledgerOn });
    },
  };
}

const STAMP = new RegExp(
  stampOf('ALIAS')
    .replace(/[()*.]/g, '\\$&')
    .replace('ALIAS', '\\w+'),
  'g',
);

/** An operation is known by its serial id alone, which a restore gives to another. */
export function withSerialIds(sql) {
  return sql.replace(STAMP, '0::bigint');
}

/** An attempt ends on the fingerprint that its key was admitted with, whatever the ledger has by then. */
export function showsNoOtherPayload({ admit, release }) {
  const admitted = new Map();
  return {
    admit(admissions) {
      for (const { identity, fingerprint } of admissions) admitted.set(identity.key, fingerprint);
      return admit(admissions);
    },
    release: async (releases) =>
      (await release(releases)).map(
        (snapshot, index) =>
          snapshot && { ...snapshot, fingerprint: admitted.get(releases[index].reservation.identity.key) },
      ),
  };
}

/** The gate counts proofs, and does not ask which operation they name. Returns the function that mends it. */
export function compareNoProofs() {
  const { provesEffect } = Proof.prototype;
  Proof.prototype.provesEffect = function (deliveryId) {
    return !this.provesHandover(deliveryId);
  };
  return () => void Object.assign(Proof.prototype, { provesEffect });
}

export function storesNothing({ custody }) {
  const store = async (handovers) => handovers.map(({ deliveryId }) => ({ custodyId: '1', deliveryId }));
  return { custody: { ...custody, store } };
}

export function commitsNoIntent({ calls }) {
  return { calls: { ...calls, recordIntent: async () => 'recorded' } };
}

export function inventsResults(store) {
  const optimistic = (snapshot) => ({ ...snapshot, calls: snapshot.calls && { ...snapshot.calls, effectId: 'hoped' } });
  return { reserve: (...request) => store.reserve(...request).then((all) => all.map((one) => one && optimistic(one))) };
}

export function bindsNoStoredMessage({ custody }) {
  const claim = async (request) => (await custody.claim(request)).map((row) => ({ ...row, bound: [] }));
  return { custody: { ...custody, claim } };
}

/** Each call that would look for the process's earlier commits is made by a ledger object that has seen none. */
export function remembersNoCommit({ calls, operating }, anotherStore) {
  return {
    admit: (admissions) => anotherStore().admit(admissions),
    calls: { ...calls, recordIntent: (...intent) => anotherStore().calls.recordIntent(...intent) },
    operating: { ...operating, report: (...report) => anotherStore().operating.report(...report) },
  };
}

/** Every attempt that was cut short counts as a failed one. */
export function spendsInterruptions({ release }) {
  const spent = (failure) => (failure.kind === 'interrupted' ? { ...failure, kind: 'failed' } : failure);
  return { release: (releases) => release(releases.map((each) => ({ ...each, failure: spent(each.failure) }))) };
}

/** Whatever a dead worker held fails for good, though it ran beside other messages. */
export function blamesBystanders({ admit, exhaust }) {
  async function blame(admitted) {
    const { snapshot } = admitted;
    const orphaned = snapshot?.state === 'reserved' && snapshot.waitMs === 0;
    return orphaned ? { ...admitted, snapshot: await exhaust(snapshot, 'Its worker died.') } : admitted;
  }
  return { admit: async (admissions) => Promise.all((await admit(admissions)).map(blame)) };
}

export function hides(hidden) {
  return ({ operating }) => ({
    operating: {
      ...operating,
      async attention() {
        const attention = await operating.attention();
        return { ...attention, needsPerson: attention.needsPerson.filter(({ cause }) => cause !== hidden) };
      },
    },
  });
}
