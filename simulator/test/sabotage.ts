/** The database, with some of the calls of each process's ledger replaced by faulty ones. */
export function sabotaged(database, replace) {
  return {
    async empty(...parts) {
      const connect = await database.empty(...parts);
      const shared = new Map();
      return (library) => {
        const ledger = connect(library);
        const store = ledger['~store'];
        const faulty = replace(store, { shared, anotherStore: () => connect(library)['~store'] });
        return { ...ledger, '~store': { ...store, ...faulty } };
      };
    },
  };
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

export function bindsNoRedelivery() {
  return { bindings: async (messages) => messages.map(() => []) };
}

/** A call's result goes to whichever operation now has the serial id of the one that made the call. */
export function matchesSerialIds({ admit, calls }, { shared: latest }) {
  const serial = (operationId) => operationId.split('@')[0];
  return {
    async admit(admissions) {
      const admitted = await admit(admissions);
      for (const { snapshot } of admitted) if (snapshot) latest.set(serial(snapshot.operationId), snapshot.operationId);
      return admitted;
    },
    calls: { ...calls, restore: (operationId, call) => calls.restore(latest.get(serial(operationId)), call) },
  };
}

/** Each call that would look for the process's earlier commits is made by a ledger object that has seen none. */
export function remembersNoCommit({ calls, operating }, { anotherStore }) {
  return {
    admit: (admissions) => anotherStore().admit(admissions),
    calls: { ...calls, recordIntent: (...intent) => anotherStore().calls.recordIntent(...intent) },
    operating: { ...operating, report: (...report) => anotherStore().operating.report(...report) },
  };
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
