import type { Attention, Ledger, OperatingStore, UnservedWork } from '@quittance/core';
import { progressOf } from './bulk.ts';
import { facts } from './facts.ts';
import type { Fanout } from './fanout.ts';
import { idOn, withOwnId } from './ids.ts';
import { missingOf } from './outcomes.ts';
import { returnCustody } from './return.ts';
import { arrivalsOver, atLeastOf, attentionOver, combine, sum } from './totals.ts';

/** A worker makes these calls on each shard's own store. */
type WorkersOwn = 'report' | 'leave' | 'linkConsumer' | 'contractsOf' | 'countCustody';

/** What the doctor, the command and the console ask of a sharded ledger, beside its public calls. */
export function operatingOn(fan: Fanout): Omit<OperatingStore, WorkersOwn> {
  const of = (ledger: Ledger): OperatingStore => ledger['~store'].operating;

  /** For the doctor, which says itself which shards are down. */
  async function fromSome<Item>(call: (store: OperatingStore) => Promise<Item[]>): Promise<Item[]> {
    return (await fan.readSome(fan.all, (ledger) => call(of(ledger)))).answers.flatMap(({ value }) => value);
  }
  const distinct = <Item>(items: readonly Item[]): Item[] =>
    combine(
      items,
      (item) => item,
      (item) => item,
    );

  return {
    facts: () => facts(fan),
    otherShards: async () => [],
    progressOf: (token) => progressOf(fan, token),
    returnCustody: (request) => returnCustody(fan, request),
    message: (row) => fan.byId('custodyId', row, (ledger, own) => of(ledger).message(own)),
    correctionOf: (row) =>
      fan.byId('custodyId', row, async (ledger, own, shard) => {
        const found = await of(ledger).correctionOf(own);
        return found?.draft?.from
          ? { ...found, draft: { ...found.draft, from: idOn(shard, found.draft.from) } }
          : found;
      }),
    draftOf: (row) => fan.byId('custodyId', row, (ledger, own) => of(ledger).draftOf(own)),
    edit: (row, edit) => fan.byId('edit: custodyId', row, (ledger, own) => of(ledger).edit(own, edit)),
    replace: (row, decision) => fan.byId('replace: custodyId', row, (ledger, own) => of(ledger).replace(own, decision)),
    traceOf: (operation) => fan.byOperation(operation, (ledger) => of(ledger).traceOf(operation)),
    surroundingsOf: (operation) => fan.byOperation(operation, (ledger) => of(ledger).surroundingsOf(operation)),
    incidentsOf: (operation) =>
      fan.byOperation(operation, async (ledger, shard) =>
        (await of(ledger).incidentsOf(operation)).map((incident) => withOwnId(shard, incident)),
      ),
    withEffect: async (effectId) => (await fan.read(fan.all, (ledger) => of(ledger).withEffect(effectId))).flat(),
    arrivals: async (spanMs, spans) =>
      arrivalsOver(await fan.read(fan.all, (ledger) => of(ledger).arrivals(spanMs, spans)), spans),
    consumersOf: async (workflows) => distinct(await fromSome((store) => store.consumersOf(workflows))),
    namesOf: async (consumer) => distinct(await fromSome((store) => store.namesOf(consumer))),
    unusedImports: async () => distinct(await fromSome((store) => store.unusedImports())),

    async unserved(consumers): Promise<UnservedWork[]> {
      return combine(
        await fromSome((store) => store.unserved(consumers)),
        ({ consumer, workflow }) => [consumer, workflow],
        (first, same) => ({ ...first, count: sum(same, ({ count }) => count), ...atLeastOf(same) }),
      );
    },

    async attention(): Promise<Attention> {
      const { answers, missing } = await fan.readSome(fan.all, (ledger) => of(ledger).attention());
      return attentionOver(
        answers.map(({ value }) => value),
        missingOf(missing),
      );
    },

    async *rowsOf(query): ReturnType<OperatingStore['rowsOf']> {
      for (const { ledger } of fan.all) yield* of(ledger).rowsOf(query);
    },
  };
}
